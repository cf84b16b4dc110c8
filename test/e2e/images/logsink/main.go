// Logsink prints each CloudEvent that it receives: type, InferenceService and payload.
package main

import (
	"fmt"
	"io"
	"net/http"

	"modelwright.dev/modelwright/test/e2e/images/internal/serve"
)

func main() {
	serve.UntilTerminated("8080", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		payload, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		fmt.Println(r.Header.Get("Ce-Type"), r.Header.Get("Ce-Inferenceservicename"), string(payload))
	}))
}
