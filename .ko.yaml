# Stripping debug tables roughly halves the images; stack traces and profiles do not need them.
defaultLdflags: [-s, -w]
