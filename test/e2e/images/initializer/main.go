// Initializer stands in for KServe's storage initializer. It downloads one file over HTTP.
//
//	initializer URL DIRECTORY
package main

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"time"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: initializer URL DIRECTORY")
	}
	// As with the real one, the kubelet takes the termination message from the log.
	if err := download(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func download(url, dir string) error {
	client := http.Client{Timeout: 10 * time.Second}
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("cannot download %s: %s", url, resp.Status)
	}
	content, err := io.ReadAll(resp.Body)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, path.Base(url)), content, 0o644)
}
