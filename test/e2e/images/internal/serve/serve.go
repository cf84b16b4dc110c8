// Package serve runs the HTTP servers of the test images.
package serve

import (
	"context"
	"log"
	"net/http"
	"os/signal"
	"syscall"
	"time"
)

// drain is how long a terminating pod keeps serving, while proxies learn that it is going.
const drain = 3 * time.Second

// UntilTerminated serves until SIGTERM, then drains. It ends the process on an error.
func UntilTerminated(port string, handler http.Handler) {
	terminated, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()

	server := &http.Server{Addr: ":" + port, Handler: handler, ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.ListenAndServe(); err != http.ErrServerClosed {
			log.Fatal(err)
		}
	}()

	<-terminated.Done()
	time.Sleep(drain)
	if err := server.Shutdown(context.Background()); err != nil {
		log.Print(err)
	}
}
