package reconciler

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/types"
	"knative.dev/pkg/leaderelection"
	pkgreconciler "knative.dev/pkg/reconciler"
)

// Lead runs one election for all controllers, until ctx ends and the Lease is released. Left to
// themselves they would hold a Lease each, and renewing those would be most of our traffic at rest.
func (s *Shared) Lead(ctx context.Context, election leaderelection.ComponentConfig) error {
	go s.gate.Run(ctx, s.resync)
	ctx = leaderelection.WithDynamicLeaderElectorBuilder(ctx, s.Clients.Kube, election)
	elector, err := leaderelection.BuildElector(ctx, s, "modelwright", nil)
	if err != nil {
		return err
	}
	elector.Run(ctx)
	return nil
}

// Promote implements reconciler.LeaderAware. The bucket's keys go into each controller's backlog.
func (s *Shared) Promote(bucket pkgreconciler.Bucket, _ func(pkgreconciler.Bucket, types.NamespacedName)) error {
	var errs []error
	for _, q := range s.allQueues() {
		errs = append(errs, q.leading.Promote(bucket, nil))
		if generated, ok := q.reconciler.(pkgreconciler.LeaderAware); ok {
			errs = append(errs, generated.Promote(bucket, nil))
		}
		q.Resync()
	}
	return errors.Join(errs...)
}

// Demote implements reconciler.LeaderAware.
func (s *Shared) Demote(bucket pkgreconciler.Bucket) {
	for _, q := range s.allQueues() {
		q.leading.Demote(bucket)
		if generated, ok := q.reconciler.(pkgreconciler.LeaderAware); ok {
			generated.Demote(bucket)
		}
	}
}
