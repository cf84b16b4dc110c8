package reconciler

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"knative.dev/pkg/controller"
	"knative.dev/pkg/logging"
	pkgreconciler "knative.dev/pkg/reconciler"
)

const reconcileTimeout = 30 * time.Second

// Meter is the source of our instruments. One that fails to register counts into nothing,
// and the SDK reports the error itself.
var Meter = otel.Meter("modelwright.dev/modelwright/pkg/reconciler")

var reconciles, _ = Meter.Float64Histogram("modelwright.reconcile.duration", metric.WithUnit("s"),
	metric.WithDescription("Time that a reconcile took, by controller and result."),
	metric.WithExplicitBucketBoundaries(.001, .005, .025, .1, .25, 1, 5, 30))

// ErrStale skips a pass over a cached object that is older than our own last write to it.
var ErrStale = controller.NewRequeueAfter(gather)

// Queue stands between a controller's work queue and its reconciler. It lets only the leader work,
// and only through the takeover gate; it paces, backs off, measures, and survives a panic.
type Queue struct {
	// Precheck may veto a pass, before a generated reconciler has added its finalizer.
	Precheck func(types.NamespacedName) error

	name       attribute.KeyValue
	lifetime   context.Context
	shared     *Shared
	impl       *controller.Impl
	reconciler controller.Reconciler
	keys       func() []types.NamespacedName
	leading    pkgreconciler.LeaderAwareFuncs
	backlog    *backlog
	echoes     *echoes
	backoff    workqueue.TypedRateLimiter[types.NamespacedName]
}

// Manage puts a Queue in front of impl's reconciler. keys lists all that there is to reconcile.
func (s *Shared) Manage(ctx context.Context, name string, impl *controller.Impl, keys func() []types.NamespacedName) *Queue {
	q := &Queue{
		name: attribute.String("controller", name), lifetime: ctx, shared: s, impl: impl, reconciler: impl.Reconciler, keys: keys,
		backlog: newBacklog(impl.Concurrency),
		echoes:  newEchoes(),
		// The cap is how long a service may take to recover once a quota or a webhook relents.
		backoff: workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](50*time.Millisecond, 15*time.Second),
	}
	impl.Reconciler = q
	go q.backlog.feed(ctx, impl.EnqueueKey)
	_, _ = Meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		o.ObserveInt64(queueDepth, int64(q.backlog.len()+impl.WorkQueue().Len()), metric.WithAttributes(q.name))
		return nil
	}, queueDepth)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.queues = append(s.queues, q)
	return q
}

var queueDepth, _ = Meter.Int64ObservableGauge("modelwright.queue.depth", metric.WithDescription("Keys waiting for a reconcile, by controller."))

// ImplContext prepares ctx for building a controller.Impl, which would log every pass, however idle.
func (s *Shared) ImplContext(ctx context.Context) context.Context {
	logger := logging.FromContext(ctx)
	if logger.Level() == zap.InfoLevel {
		logger = logger.WithOptions(zap.IncreaseLevel(zap.WarnLevel))
	}
	return controller.WithEventRecorder(logging.WithLogger(ctx, logger), s.Recorder)
}

// Leads reports whether this replica answers for key.
func (q *Queue) Leads(key types.NamespacedName) bool {
	return q.leading.IsLeaderFor(key)
}

// Now reconciles key ahead of the backlog. It is for changes that a person is waiting on.
func (q *Queue) Now(key types.NamespacedName) {
	q.impl.EnqueueKey(key)
}

// Soon adds key to the backlog.
func (q *Queue) Soon(key types.NamespacedName) {
	if q.Leads(key) {
		q.backlog.add(key)
	}
}

// ActedOn is for a pass to name a version of an object that it has taken into account, such as the answer to a write.
func (q *Queue) ActedOn(obj metav1.Object) {
	q.echoes.expect(obj)
}

// Changed adds key to the backlog, unless its pass has acted on this version of obj, or a later one.
// Only that key's passes may name obj to ActedOn.
func (q *Queue) Changed(key types.NamespacedName, obj metav1.Object) {
	if q.echoes.hear(key, event{Object: obj}) {
		q.Soon(key)
	}
}

// Lost adds key to the backlog, because obj is gone or no longer its own.
func (q *Queue) Lost(key types.NamespacedName, obj metav1.Object) {
	if q.echoes.hear(key, event{Object: obj, gone: true}) {
		q.Soon(key)
	}
}

// After adds key to the backlog after a delay.
func (q *Queue) After(key types.NamespacedName, delay time.Duration) {
	time.AfterFunc(delay, func() { q.Soon(key) })
}

// Resync adds every key to the backlog.
func (q *Queue) Resync() {
	for _, key := range q.keys() {
		q.Soon(key)
	}
}

// Reconcile implements controller.Reconciler.
func (q *Queue) Reconcile(_ context.Context, text string) error {
	name, err := cache.ParseObjectName(text)
	if err != nil {
		return controller.NewPermanentError(err)
	}
	key := name.AsNamespacedName()
	defer q.backlog.done(key)
	if q.lifetime.Err() != nil || !q.Leads(key) || q.shared.gate.Closed() != "" {
		return nil // Promotion and the gate's opening both resync.
	}

	logger := logging.FromContext(q.lifetime).WithLazy(string(q.name.Key), q.name.Value.AsString(), "key", text)
	ctx, cancel := context.WithTimeout(logging.WithLogger(q.lifetime, logger), reconcileTimeout)
	defer cancel()
	started := time.Now()
	q.echoes.begin(key)
	err = q.guarded(ctx, key, text)
	if q.echoes.end(key) {
		q.Soon(key)
	}

	result := "success"
	requeue, delay := controller.IsRequeueKey(err)
	switch {
	case err == nil, controller.IsSkipKey(err):
		q.backoff.Forget(key)
		err = nil
	case delay > 0:
		result = "waiting"
		q.impl.EnqueueKeyAfter(key, delay)
	case Passing(err):
		result = "conflict"
		q.After(key, q.backoff.When(key))
	default:
		result = "error"
		if requeue {
			logger.Warnw("Will retry", "error", err)
		}
		q.After(key, q.backoff.When(key))
	}
	reconciles.Record(ctx, time.Since(started).Seconds(), metric.WithAttributes(q.name, attribute.String("result", result)))
	if result == "error" && !requeue {
		return controller.NewPermanentError(err) // To be logged; the retry is ours.
	}
	return nil
}

func (q *Queue) guarded(ctx context.Context, key types.NamespacedName, text string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	if q.Precheck != nil {
		if err := q.Precheck(key); err != nil {
			return err
		}
	}
	return q.reconciler.Reconcile(ctx, text)
}

// Passing reports whether err only means that our cache was a moment behind.
func Passing(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// Quietly asks for a retry without the event that a generated reconciler makes of an error.
func Quietly(err error) error {
	return errors.Join(err, controller.NewRequeueImmediately())
}

// KeysOf lists the keys of a cache.
func KeysOf(store cache.Store) func() []types.NamespacedName {
	return func() []types.NamespacedName {
		var keys []types.NamespacedName
		for _, text := range store.ListKeys() {
			if name, err := cache.ParseObjectName(text); err == nil {
				keys = append(keys, name.AsNamespacedName())
			}
		}
		return keys
	}
}
