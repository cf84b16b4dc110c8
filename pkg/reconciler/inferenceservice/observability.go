package inferenceservice

import (
	"context"
	"errors"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/lifecycle"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources"
	"modelwright.dev/modelwright/pkg/reconciler/namespace"
)

func (p *pass) reconcileMetrics(ctx context.Context, plan *resources.Plan) {
	wanted := plan.Metrics()
	if len(wanted) == 0 {
		p.report.Omit(lifecycle.MetricsReady)
		return
	}
	if !p.reportTrouble(lifecycle.MetricsReady, p.apply(ctx, wanted, "", child.ReasonNotInstalled)) {
		p.report.MarkReady(lifecycle.MetricsReady, "", "")
	}
}

// reconcileNamespace leaves retries to the namespace's controller, whose success wakes us.
func (p *pass) reconcileNamespace(ctx context.Context) {
	if p.children.Mode == child.Preview {
		return // These changes are the namespace's, not this service's.
	}
	shared := namespace.Sync(ctx, p.Shared, p.isvc.Namespace, p.children.Mode)
	if obstacle, ok := errors.AsType[*child.Error](shared.CABundle); ok {
		p.warn(obstacle.Reason, obstacle.Message)
	}
	switch t := shared.Telemetry; {
	case !t.Wanted:
		p.report.Omit(lifecycle.TelemetryReady)
	case t.Users:
		p.report.MarkReady(lifecycle.TelemetryReady, "UserManaged", "Telemetry "+t.Name+" covers the predictors, and is left as it is")
	case !p.reportTrouble(lifecycle.TelemetryReady, outcome{complete: t.Name != "", err: t.Err}):
		p.report.MarkReady(lifecycle.TelemetryReady, "", "")
	}
}
