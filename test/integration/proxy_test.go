package integration

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"modelwright.dev/modelwright/test/cluster"
	"modelwright.dev/modelwright/test/rig"
)

// fault answers a request in the API server's place, or returns false to let it through.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler) bool

// proxy stands between one controller and the API server.
type proxy struct {
	// env leads a controller through it.
	env string

	mu      sync.Mutex
	fault   fault
	watches context.Context
	expire  context.CancelFunc
}

func newProxy(t *testing.T, c *cluster.Cluster) *proxy {
	p := &proxy{}
	p.watches, p.expire = context.WithCancel(context.Background())
	target, err := url.Parse(c.Config.Host)
	rig.Must(t, err)
	upstream := httputil.NewSingleHostReverseProxy(target)
	upstream.FlushInterval, upstream.ErrorLog = -1, log.New(io.Discard, "", 0)
	upstream.Transport, err = rest.TransportFor(rest.AnonymousClientConfig(c.Config))
	rig.Must(t, err)

	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		p.mu.Lock()
		fault, watches := p.fault, p.watches
		p.mu.Unlock()
		if isWatch(r) {
			ctx, cancel := context.WithCancel(r.Context())
			defer cancel()
			defer context.AfterFunc(watches, cancel)()
			r = r.WithContext(ctx)
		}
		if fault == nil || !fault(w, r, upstream) {
			upstream.ServeHTTP(w, r)
		}
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, upstream.ErrorLog
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})

	cfg := c.ConfigOf(cluster.Controller)
	cfg.Host, cfg.CAData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	rig.Must(t, cluster.WriteKubeconfig(cfg, kubeconfig))
	p.env = "KUBECONFIG=" + kubeconfig
	return p
}

// inject replaces the fault; nil heals.
func (p *proxy) inject(f fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.fault = f
}

// dropWatches ends every open watch.
func (p *proxy) dropWatches() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expire()
	p.watches, p.expire = context.WithCancel(context.Background())
}

func isWatch(r *http.Request) bool {
	return r.URL.Query().Get("watch") == "true"
}

func refuse(w http.ResponseWriter, err *apierrors.StatusError) bool {
	status := err.Status()
	status.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}
	w.Header().Set("Content-Type", "application/json")
	if status.Code == http.StatusTooManyRequests {
		w.Header().Set("Retry-After", "1")
	}
	w.WriteHeader(int(status.Code))
	_ = json.NewEncoder(w).Encode(status) // The client may have gone.
	return true
}

// onWrites applies a fault to a seeded share of all writes but the Lease's, and counts them.
func onWrites(share float64, hits *int, f fault) fault {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(1, 2))
	return func(w http.ResponseWriter, r *http.Request, server http.Handler) bool {
		mu.Lock()
		hit := r.Method != http.MethodGet && !strings.Contains(r.URL.Path, "/leases") && random.Float64() < share
		if hit {
			*hits++
		}
		mu.Unlock()
		return hit && f(w, r, server)
	}
}

func answering(err *apierrors.StatusError) fault {
	return func(w http.ResponseWriter, _ *http.Request, _ http.Handler) bool { return refuse(w, err) }
}

// timingOut lets a write through, and then claims that it timed out.
func timingOut(w http.ResponseWriter, r *http.Request, server http.Handler) bool {
	server.ServeHTTP(httptest.NewRecorder(), r)
	return refuse(w, apierrors.NewTimeoutError("injected", 0))
}
