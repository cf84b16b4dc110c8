// Store serves the model files in its kodata directory.
package main

import (
	"net/http"
	"os"

	"modelwright.dev/modelwright/test/e2e/images/internal/serve"
)

func main() {
	serve.UntilTerminated("8080", http.FileServer(http.Dir(os.Getenv("KO_DATA_PATH"))))
}
