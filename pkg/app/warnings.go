package app

import (
	"context"
	"strings"

	"knative.dev/pkg/logging"
)

// warnings logs what the API server has to say about a request, unless nobody could act on it.
type warnings struct{}

// HandleWarningHeaderWithContext implements rest.WarningHandlerWithContext.
func (warnings) HandleWarningHeaderWithContext(ctx context.Context, code int, agent, text string) {
	// The finalizers' names are KServe's, and have to stay. The server would object once for each object.
	if !strings.Contains(text, "prefer a domain-qualified finalizer name") {
		(&logging.WarningHandler{Logger: logging.FromContext(ctx)}).HandleWarningHeader(code, agent, text)
	}
}
