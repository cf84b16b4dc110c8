package reconciler

import (
	"cmp"
	"context"
	"log"
	"math"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"knative.dev/pkg/configmap"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/injection"
	"knative.dev/pkg/injection/sharedmain"
	"knative.dev/pkg/leaderelection"
	"knative.dev/pkg/logging"
	"knative.dev/pkg/system"

	"modelwright.dev/modelwright/pkg/app"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/internal/scope"
	"modelwright.dev/modelwright/pkg/internal/tuning"
	"modelwright.dev/modelwright/pkg/kinds"
	"modelwright.dev/modelwright/pkg/parse"
)

const (
	component  = "controller"
	workersEnv = "K_THREADS_PER_CONTROLLER"

	// gcPercent is below Go's 100, since packed caches are cheap to scan.
	gcPercent = 70
)

// commands are what the program can be asked to do in place of running the controllers.
var commands = map[string]func(context.Context, []string) error{"wake": runWake, "uninstall": runUninstall}

// Main runs the controllers under sharedmain until the process is told to stop.
func Main(constructors ...Constructor) {
	if len(os.Args) > 1 && commands[os.Args[1]] != nil {
		if err := commands[os.Args[1]](context.Background(), os.Args[2:]); err != nil {
			log.Fatal(err)
		}
		return
	}
	if err := tuning.Apply(gcPercent); err != nil {
		log.Fatal(err)
	}
	process := app.Start(component)
	workers, err := parse.Int(workersEnv, cmp.Or(os.Getenv(workersEnv), "32"), 1, math.MaxInt16)
	if err != nil {
		log.Fatal(err)
	}
	controller.DefaultThreadsPerController = int(workers)
	// Until there is a gate, nothing but Knative's set-up runs.
	var gate atomic.Pointer[Shared]
	process.Config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return gatedTransport{next, func(namespace string) string {
			if s := gate.Load(); s != nil {
				return s.closedIn(namespace)
			}
			return ""
		}}
	})
	clients, err := kinds.NewClients(process.Config)
	if err != nil {
		log.Fatal(err)
	}
	if err := kinds.RequireCRDs(process.Context, clients.Metadata); err != nil {
		log.Fatal(err)
	}

	constructors = append(slices.Clip(constructors), newRolloutController, newUndecodableController, newHandBackController)
	if scope.Limited() {
		constructors = append(constructors, newLeaveController)
	}
	var shared *Shared
	var leading sync.WaitGroup
	var injected []injection.ControllerConstructor
	for _, construct := range constructors {
		injected = append(injected, func(ctx context.Context, _ configmap.Watcher) *controller.Impl {
			if shared == nil {
				shared = NewShared(ctx, clients, config.StoreOptions{Namespace: system.Namespace()})
				gate.Store(shared)
				leading.Go(func() { lead(ctx, shared, process) })
			}
			return construct(ctx, shared)
		})
	}
	// sharedmain's elections are off, since Shared runs one for all.
	sharedmain.MainWithConfig(sharedmain.WithHADisabled(process.Context), component, process.Config, injected...)
	leading.Wait() // Releasing the Lease is what lets a standby take over at once.
}

func lead(ctx context.Context, shared *Shared, process *app.Process) {
	if shared.Sync(ctx) != nil {
		return
	}
	process.Ready.Store(true)
	if err := shared.Lead(ctx, leaderelection.GetConfig(ctx).GetComponentConfig(component)); err != nil {
		logging.FromContext(ctx).Fatalw("Cannot stand for election", "error", err)
	}
}
