package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"modelwright.dev/modelwright/test/cluster"
)

const (
	quiet        = 3 * time.Second
	settledEdits = 100
	editInterval = 100 * time.Millisecond
)

// contestant is a controller with its default settings, but for Standard mode, and without webhooks.
type contestant struct {
	name, user, program string
	install             func(context.Context, *cluster.Cluster) error
	start               func(context.Context, *cluster.Cluster) (*cluster.Process, error)
}

var (
	modelwright = contestant{
		name: "Modelwright", user: cluster.Controller, program: "modelwright.dev/modelwright/cmd/controller",
		install: enableProfiling,
		start:   func(ctx context.Context, c *cluster.Cluster) (*cluster.Process, error) { return c.StartController(ctx) },
	}
	kserve = contestant{
		name: "KServe", user: cluster.KServe, program: "github.com/kserve/kserve/cmd/manager",
		install: func(ctx context.Context, c *cluster.Cluster) error {
			return c.InstallKServe(ctx, map[string]string{"deploy": `{"defaultDeploymentMode": "Standard"}`})
		},
		start: func(ctx context.Context, c *cluster.Cluster) (*cluster.Process, error) {
			p, _, err := c.StartKServe(ctx, cluster.KServeOptions{})
			return p, err
		},
	}
)

type result struct {
	floor, create, ready, deletion        time.Duration
	converging, restarting, overall       usage
	requests, restartWrites, restartReads int
	settledEdits, burstEdits              []time.Duration
}

type phase func(*race, context.Context) error

var (
	convergence = []phase{(*race).converge}
	allPhases   = []phase{(*race).converge, (*race).restart, (*race).editAtRest, (*race).editInBurst, (*race).deleteAll, (*race).sumUp}
)

// race is one contestant on one stage.
type race struct {
	contestant
	*stage
	result
	process *cluster.Process
	meter   *meter
}

func measure(ctx context.Context, who contestant, size size, phases []phase) (*result, error) {
	log.Printf("%s, with %s", who.name, size)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if _, err := cluster.Build(who.program); err != nil {
		return nil, err
	}
	s, err := newStage(ctx, size)
	if err != nil {
		return nil, err
	}
	defer s.Stop()
	defer cancel() // The watches end before their server.
	if err := errors.Join(who.install(ctx, s.Cluster), s.watch(ctx)); err != nil {
		return nil, err
	}

	r := &race{contestant: who, stage: s}
	for _, phase := range phases {
		if err := phase(r, ctx); err != nil {
			return nil, err
		}
	}
	return &r.result, nil
}

func (r *race) settle(ctx context.Context) error {
	return r.AwaitSilence(ctx, r.user, quiet)
}

// converge is phases 1 and 2, the process's start included.
func (r *race) converge(ctx context.Context) (err error) {
	began := time.Now()
	if r.process, err = r.start(ctx, r.Cluster); err != nil {
		return err
	}
	r.meter = startMeter(ctx, r.process.PID())
	finishProfile := profile(ctx, r.process)
	if err := await(ctx, func() bool { return r.hasChildren(r.services) }); err != nil {
		return err
	}
	r.create, began = time.Since(began), time.Now()
	if err := errors.Join(r.makeAvailable(ctx), await(ctx, r.allReady)); err != nil {
		return err
	}
	r.result.ready = time.Since(began)
	log.Printf("  all children after %.1f s, and Ready %.1f s later", r.create.Seconds(), r.result.ready.Seconds())

	if err := r.settle(ctx); err != nil {
		return err
	}
	r.requests = len(r.Requests(r.user))
	r.converging, err = r.meter.read()
	log.Printf("  %.1f s of CPU, %.0f MiB at the peak, %d requests", r.converging.cpu.Seconds(), r.converging.memory, r.requests)
	return errors.Join(err, finishProfile())
}

func (r *race) restart(ctx context.Context) (err error) {
	r.process.Stop()
	if r.process, err = r.start(ctx, r.Cluster); err != nil {
		return err
	}
	r.meter = startMeter(ctx, r.process.PID())
	// A controller that is still filling its caches is silent too.
	time.Sleep(2 * quiet)
	if err := r.settle(ctx); err != nil {
		return err
	}
	for _, request := range r.Requests(r.user)[r.requests:] {
		if request.Write() {
			r.restartWrites++
		} else {
			r.restartReads++
		}
	}
	r.restarting, err = r.meter.read()
	return err
}

// edit changes one service's model, and returns how long that took to reach its Deployment once it was stored.
func (r *race) edit(ctx context.Context, i int, label string) (time.Duration, error) {
	uri, arrived := fmt.Sprintf("s3://models/%s-%d", label, i), make(chan time.Time, 1)
	r.mu.Lock()
	r.edits[uri] = arrived
	r.mu.Unlock()
	isvc := r.service("s", i)
	_, err := r.serving.ServingV1beta1().InferenceServices(isvc.Namespace).Patch(ctx, isvc.Name, types.MergePatchType,
		fmt.Appendf(nil, `{"spec":{"predictor":{"model":{"storageUri":%q}}}}`, uri), metav1.PatchOptions{})
	if err != nil {
		return 0, err
	}
	stored := time.Now()
	select {
	case at := <-arrived:
		return max(0, at.Sub(stored)), nil
	case <-ctx.Done():
		return 0, ctx.Err()
	}
}

func (r *race) editAtRest(ctx context.Context) error {
	for i := range min(settledEdits, r.services) {
		took, err := r.edit(ctx, i, "settled")
		if err != nil {
			return err
		}
		r.settledEdits = append(r.settledEdits, took)
		time.Sleep(editInterval)
	}
	return r.settle(ctx)
}

// editInBurst creates as many services again, and edits old ones at a steady pace until the new ones have their children.
func (r *race) editInBurst(ctx context.Context) error {
	var group sync.WaitGroup
	var mu sync.Mutex
	var errs []error
	note := func(took time.Duration, err error) {
		mu.Lock()
		defer mu.Unlock()
		if errs = append(errs, err); took >= 0 {
			r.burstEdits = append(r.burstEdits, took)
		}
	}
	group.Go(func() { note(-1, r.createServices(ctx, "burst")) })
	for i := 0; i < min(settledEdits, r.services) && !r.hasChildren(2*r.services) && ctx.Err() == nil; i++ {
		time.Sleep(2 * editInterval)
		group.Go(func() { note(r.edit(ctx, i, "burst")) })
	}
	group.Wait()
	return errors.Join(append(errs, await(ctx, func() bool { return r.hasChildren(2 * r.services) }), r.settle(ctx))...)
}

// deleteAll covers the burst's services too. Nothing collects their children here.
func (r *race) deleteAll(ctx context.Context) error {
	began := time.Now()
	err := inParallel(ctx, r.namespaces, func(ctx context.Context, i int) error {
		return r.serving.ServingV1beta1().InferenceServices(r.namespace(i)).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
	})
	if err == nil {
		err = await(ctx, func() bool { return len(r.isvcs.ListKeys()) == 0 })
	}
	r.deletion = time.Since(began)
	return err
}

func (r *race) sumUp(context.Context) error {
	sinceRestart, err := r.meter.read()
	r.overall = r.converging.then(sinceRestart)
	return err
}
