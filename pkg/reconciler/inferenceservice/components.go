package inferenceservice

import (
	"context"
	"errors"
	"slices"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	appsv1 "k8s.io/api/apps/v1"
	servingv1 "knative.dev/serving/pkg/apis/serving/v1"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/lifecycle"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources"
)

func (p *pass) reconcileComponents(ctx context.Context, plan *resources.Plan) {
	p.retireAutoscalers(ctx, plan)
	pods := p.pods.of(p.isvc)

	for _, c := range plan.Components {
		o := p.withModelConfig(c.Type, p.applyComponent(ctx, plan, c))
		if deployments := ofType[*appsv1.Deployment](o.objects); len(deployments) > 0 {
			url := p.report.ComponentURL(c.Type)
			if url == nil || !p.cfg.Unreadable(config.IngressKey) {
				url = plan.ComponentURL(c)
			}
			p.report.PropagateDeployments(c.Type, deployments, pods, url)
		}
		for _, service := range ofType[*servingv1.Service](o.objects) {
			var scheme string
			if c == plan.Entry() {
				scheme = p.cfg.Ingress.UrlScheme
			}
			p.report.PropagateKnativeService(c.Type, service, pods, scheme)
		}
		if p.reportTrouble(lifecycle.ReadyCondition(c.Type), o) || o.err != nil {
			p.report.MarkInProgress()
		}
		if obstacle, ok := errors.AsType[*child.Error](o.err); ok && obstacle.Reason == child.ReasonInvalid {
			p.report.MarkBlocked(obstacle.Message)
		}
	}
	p.reconcileCanaries(ctx, plan)

	if p.children.Mode == child.Paused && p.outstanding(child.Create, child.Update) != nil {
		p.report.MarkInProgress()
	}
}

// applyComponent is the one path of every predictor, canary, transformer and explainer, in every mode.
func (p *pass) applyComponent(ctx context.Context, plan *resources.Plan, c *resources.Component) outcome {
	// KServe leaves some collectors and a canary's autoscaler without an owner. They do their job, and are not ours to touch.
	before := p.apply(ctx, plan.Prerequisites(c), "", child.ReasonNotOwned)
	o := p.apply(ctx, plan.Workloads(c), c.Basis)
	if deployments := ofType[*appsv1.Deployment](o.objects); o.held && len(deployments) > 0 {
		c.Running(&deployments[0].Spec.Template)
	}

	support, bearable := plan.Support(c), []string(nil)
	if c.Canary != nil {
		bearable = []string{child.ReasonNotOwned}
	}
	if len(o.objects) == 0 && isObstacle(o.err) {
		// An autoscaler of ours must not take hold of someone else's Deployment.
		support = support[:min(1, len(support))]
	}
	after := p.apply(ctx, support, "", bearable...)
	o.complete, o.err = o.complete && before.complete && after.complete, errors.Join(o.err, before.err, after.err)
	return o
}

func (p *pass) reconcileCanaries(ctx context.Context, plan *resources.Plan) {
	if len(plan.Canaries) == 0 {
		p.report.Omit(v1beta1.CanaryPredictorReady)
		return
	}
	deployments := make([]*appsv1.Deployment, len(plan.Canaries))
	all := outcome{complete: true}
	for i, c := range plan.Canaries {
		o := p.applyComponent(ctx, plan, c)
		if made := ofType[*appsv1.Deployment](o.objects); len(made) > 0 {
			deployments[i] = made[0]
		}
		all.err = errors.Join(all.err, o.err)
	}
	p.report.PropagateCanaries(plan.Service.Spec.Canary, deployments, p.pods.of(p.isvc))
	p.reportTrouble(v1beta1.CanaryPredictorReady, all)
}

// retireAutoscalers prunes these ahead of everything else: KEDA refuses a target that still has an HPA,
// and two autoscalers would pull against each other.
func (p *pass) retireAutoscalers(ctx context.Context, plan *resources.Plan) {
	kinds := map[constants.AutoscalerClassType]*child.Kind{constants.AutoscalerClassHPA: p.Kinds.HPA, constants.AutoscalerClassKeda: p.Kinds.ScaledObject}
	for _, c := range slices.Concat(plan.Components, plan.Canaries) {
		if kind, ok := kinds[c.Class]; ok {
			p.wanted.Insert(childKey{kind, c.Name})
		}
	}
	p.pruneKind(ctx, p.Kinds.HPA)
	p.pruneKind(ctx, p.Kinds.ScaledObject)
}
