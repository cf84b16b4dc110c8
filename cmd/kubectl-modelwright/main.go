// The kubectl plugin renders, explains, compares and checks InferenceServices.
package main

import (
	"os"

	"modelwright.dev/modelwright/pkg/plugin"
)

func main() {
	os.Exit(plugin.Main())
}
