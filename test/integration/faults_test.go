package integration

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"modelwright.dev/modelwright/test/cluster"
	"modelwright.dev/modelwright/test/rig"
)

// failover is the promise of docs/operations.md. It follows from the Lease's length, not from speed.
const failover = 20 * time.Second

func createMany(n *rig.Namespace, count int) {
	for i := range count {
		n.Create(service(fmt.Sprint("s", i), "", predictor()+transformer))
	}
}

// awaitWhole waits until count services are Ready, each with exactly its own children, none of them held.
func awaitWhole(n *rig.Namespace, count int) {
	n.T.Helper()
	rig.Within(n.T, 2*rig.Patience, func() error {
		for _, isvc := range n.List("isvc") {
			if state := rig.Field(&isvc, ready+transition+`{.status.annotations.modelwright\.dev/pending}`); state != "True : UpToDate" {
				return fmt.Errorf("%s is %s", isvc.GetName(), state)
			}
		}
		for kind, each := range map[string]int{"isvc": 1, "deploy": 2, "svc": 3, "hpa": 2, "ingress": 1} {
			if got := len(n.List(kind)); got != each*count {
				return fmt.Errorf("%d of %s, want %d", got, kind, each*count)
			}
		}
		return nil
	})
}

// awaitWork waits until a controller serves a new service.
func awaitWork(n *rig.Namespace, limit time.Duration, name string) {
	n.T.Helper()
	began := time.Now()
	n.Create(service(name, "", predictor()+transformer))
	rig.Within(n.T, limit, func() error {
		if n.Get("deploy/"+name+"-predictor") == nil {
			return fmt.Errorf("no work within %s", limit)
		}
		return nil
	})
	n.T.Logf("%s: work resumed after %s", name, time.Since(began).Round(100*time.Millisecond))
}

func TestFaults(t *testing.T) {
	c := rig.Start(t, cluster.OptionalCRDs...)
	system := rig.In(t, c, cluster.SystemNamespace)
	fresh := func(t *testing.T) *rig.Namespace {
		n := rig.New(t, c)
		n.StandIn()
		t.Cleanup(func() { n.Delete("isvc") })
		return n
	}

	t.Run("errors from the API server", func(t *testing.T) {
		p := newProxy(t, c)
		rig.Controller(t, c, p.env)
		for name, f := range map[string]fault{
			"429":      answering(apierrors.NewTooManyRequests("injected", 1)),
			"500":      answering(apierrors.NewInternalError(errors.New("injected"))),
			"conflict": answering(apierrors.NewConflict(schema.GroupResource{}, "", errors.New("injected"))),
			"timeout":  timingOut,
		} {
			t.Run(name, func(t *testing.T) {
				n, hits := fresh(t), 0
				p.inject(onWrites(0.25, &hits, f))
				createMany(n, 5)
				n.AwaitExists("deploy/s0-predictor")
				n.Patch("isvc/s0", newModel)
				n.Await("deploy/s0-predictor", modelURI, "s3://models/b")
				awaitWhole(n, 5)
				if p.inject(nil); hits == 0 {
					t.Error("No fault was injected")
				}
			})
		}

		t.Run("backs off", func(t *testing.T) {
			n := fresh(t)
			n.Settle()
			var attempts atomic.Int32
			p.inject(func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				return strings.HasSuffix(r.URL.Path, "/deployments") && r.Method == http.MethodPost && attempts.Add(1) > 0 &&
					refuse(w, apierrors.NewInternalError(errors.New("injected")))
			})
			n.Create(service("a", "", predictor()))
			n.Await("isvc/a", ready, "~^Unknown Retrying: .*injected")
			time.Sleep(4 * time.Second)
			if p.inject(nil); attempts.Load() > 15 {
				t.Errorf("%d attempts in about 4 s", attempts.Load())
			}
			n.AwaitReady("isvc/a")
		})

		t.Run("a lost status write forgets no label", func(t *testing.T) {
			n := fresh(t)
			createMany(n, 1)
			awaitWhole(n, 1)
			p.inject(func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				return strings.HasSuffix(r.URL.Path, "/status") && refuse(w, apierrors.NewConflict(schema.GroupResource{}, "", errors.New("injected")))
			})
			defer p.inject(nil)
			n.Patch("isvc/s0", "{metadata: {labels: {team: red}}}")
			n.Await("svc/s0-predictor", "{.metadata.labels.team}", "red")
			n.Patch("isvc/s0", "{metadata: {labels: {team: null}}}")
			n.Await("svc/s0-predictor", "{.metadata.labels.team}", "")
		})

		t.Run("expired watches", func(t *testing.T) {
			n := fresh(t)
			createMany(n, 2)
			awaitWhole(n, 2)
			p.inject(func(w http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				return isWatch(r) && refuse(w, apierrors.NewResourceExpired("injected"))
			})
			p.dropWatches()
			n.Delete("deploy/s0-predictor", "svc/s1-metrics")
			n.Patch("isvc/s1", newModel)
			time.Sleep(time.Second)
			p.inject(nil)
			n.Await("deploy/s1-predictor", modelURI, "s3://models/b")
			awaitWhole(n, 2)
		})

		t.Run("services that hang delay no other", func(t *testing.T) {
			stuck, n := fresh(t), fresh(t)
			release := make(chan struct{})
			p.inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
				if strings.Contains(r.URL.Path, stuck.Name+"/deployments") {
					<-release
				}
				return false
			})
			defer close(release)
			createMany(stuck, 12)
			awaitWork(n, failover, "other")
		})

		t.Run("the API server restarts", func(t *testing.T) {
			p.inject(nil)
			n := fresh(t)
			createMany(n, 5)
			c.KillAPIServer()
			rig.Must(t, c.StartAPIServer(t.Context()))
			n.Patch("isvc/s0", newModel)
			awaitWhole(n, 5)
			n.Await("deploy/s0-predictor", modelURI, "s3://models/b")
		})
	})

	t.Run("kill -9 in a burst and in a finalizer", func(t *testing.T) {
		p, n, leaving := newProxy(t, c), fresh(t), fresh(t)
		controller := rig.Controller(t, c, p.env)
		leaving.Create(service("shelf", "", multiModel), trainedModel("churn", "shelf", "1Mi"))
		leaving.AwaitReady("model/churn")
		// The finalizer gets as far as the Telemetry, and no status of the burst is ever saved.
		var finalizing atomic.Bool
		p.inject(func(_ http.ResponseWriter, r *http.Request, _ http.Handler) bool {
			if deletes := r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "telemetries"); deletes || strings.HasSuffix(r.URL.Path, "/status") {
				finalizing.CompareAndSwap(false, deletes)
				<-r.Context().Done()
				return true
			}
			return false
		})
		leaving.Delete("isvc/shelf")
		leaving.AwaitGone("model/churn")
		createMany(n, 20)
		n.AwaitExists("deploy/s0-predictor")
		uid := n.Field("deploy/s0-predictor", "{.metadata.uid}")
		if controller.Kill(); !finalizing.Load() || leaving.Get("isvc/shelf") == nil {
			t.Fatal("The kill did not come in the middle of the finalizer")
		}

		n.Patch("isvc/s0", newModel)
		rig.Controller(t, c)
		awaitWork(fresh(t), failover, "killed")
		awaitWhole(n, 20)
		n.Expect("deploy/s0-predictor", "{.metadata.uid} "+modelURI, uid+" s3://models/b")
		leaving.AwaitGone("isvc/shelf", telemetry)
	})

	t.Run("two replicas", func(t *testing.T) {
		p, n := newProxy(t, c), fresh(t)
		first := rig.Controller(t, c)
		awaitLeader(system)
		second := rig.Controller(t, c, p.env)
		first.Kill()
		awaitWork(n, failover, "killed")

		third := rig.Controller(t, c)
		p.inject(answering(apierrors.NewServiceUnavailable("cut off")))
		p.dropWatches()
		awaitWork(n, failover, "cut-off")
		p.inject(nil)
		second.Stop()

		rig.Controller(t, c)
		holder := system.Field(leaderLease, "{.spec.holderIdentity}")
		if third.Stop(); system.Field(leaderLease, "{.spec.holderIdentity}") == holder {
			t.Error("A clean shutdown did not release the Lease")
		}
		awaitWork(n, failover, "stopped")
		awaitWhole(n, 3)
	})

	t.Run("three replicas share the work", func(t *testing.T) {
		system.Create(`{apiVersion: v1, kind: ConfigMap, metadata: {name: config-leader-election}, data: {buckets: "3"}}`)
		var replicas []*cluster.Process
		for i := range 3 {
			replicas = append(replicas, rig.Controller(t, c, fmt.Sprint("STATEFUL_CONTROLLER_ORDINAL=controller-", i), "STATEFUL_SERVICE_NAME=controller"))
		}
		const count = 120
		n := rig.New(t, c)
		for i := range count {
			n.Create(service(fmt.Sprint("s", i), class+": none", predictor()))
		}
		n.Settle()
		total := 0
		for i, replica := range replicas {
			match := regexp.MustCompile(`modelwright_child_writes_total\{kind="Deployment.apps".*verb="create"\} (\d+)`).FindStringSubmatch(scrape(t, replica))
			made, _ := strconv.Atoi(append(match, "", "")[1])
			if total += made; made < count/5 || made > count/2 {
				t.Errorf("Replica %d made %d of %d Deployments", i, made, count)
			}
			t.Logf("Replica %d made %d of %d Deployments", i, made, count)
		}
		if total != count {
			t.Errorf("The replicas made %d Deployments between them, want %d", total, count)
		}
	})
}
