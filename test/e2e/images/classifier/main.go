// Classifier serves linear classifiers over KServe's v1 protocol.
package main

import (
	"flag"
	"log"

	"modelwright.dev/modelwright/test/e2e/images/internal/serve"
)

func main() {
	name := flag.String("model_name", "", "name of the model in model_dir; if empty, models are loaded on request")
	dir := flag.String("model_dir", "/mnt/models", "directory of the model, or of one directory per model")
	flag.Parse()

	s := newServer(*dir)
	// Without its model the pod never becomes ready, which is how the tests notice a missed injection.
	if *name != "" {
		if err := s.load(*name, *dir); err != nil {
			log.Fatal(err)
		}
	}
	serve.UntilTerminated("8080", s)
}
