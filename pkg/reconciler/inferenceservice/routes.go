package inferenceservice

import (
	"context"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"modelwright.dev/modelwright/pkg/child"
	"modelwright.dev/modelwright/pkg/config"
	"modelwright.dev/modelwright/pkg/kinds"
	"modelwright.dev/modelwright/pkg/reconciler/inferenceservice/resources"
	"modelwright.dev/modelwright/pkg/spec"
)

// reconcileRoutes never sends traffic to a component that has not come up yet.
// Once it has, its routes stay through any later trouble of its pods.
func (p *pass) reconcileRoutes(ctx context.Context, plan *resources.Plan) {
	if plan.Entry() == nil {
		return // ModelMesh routes to its own predictors.
	}
	if p.cfg.Unreadable(config.IngressKey) && p.isvc.Status.Address != nil {
		p.keepRoutes(plan)
		return
	}
	for _, c := range plan.RouteNeeds() {
		if p.report.ComponentURL(c.Type) == nil {
			p.report.MarkRoutesWaiting(c.Type)
			p.keepRoutes(plan)
			return
		}
	}

	routing, err := p.routing(plan)
	p.report.MarkAddresses(routing.URL, routing.Address)
	if err != nil {
		p.report.MarkHostInvalid(err)
		p.errs = append(p.errs, spec.Invalid("metadata.name", "%v", err))
		p.keepRoutes(plan)
		return
	}

	var bearable []string
	if plan.Mode != constants.Standard {
		// Knative runs on other gateways too, and each component stays reachable by its own URL.
		bearable = []string{child.ReasonNotInstalled}
	}
	o := p.apply(ctx, routing.Routes, "", bearable...)
	if o.complete && len(o.objects) < len(routing.Routes) {
		p.warn("VirtualServiceCRDNotFound", "Without the CRD "+kinds.VirtualServiceCRD+
			" nothing routes the service's own host; install Istio, or set disableIstioVirtualHost in the ingress setting")
	}
	if p.reportTrouble(v1beta1.IngressReady, o) {
		p.keepRoutes(plan)
	} else {
		p.report.PropagateHTTPRoutes(ofType[*gatewayv1.HTTPRoute](o.objects))
	}
}

func (p *pass) routing(plan *resources.Plan) (resources.Routing, error) {
	if plan.Mode != constants.Standard {
		return plan.KnativeRouting(p.report.ComponentURL(plan.Entry().Type))
	}
	cached, _ := p.Kinds.Service.Get(types.NamespacedName{Namespace: p.isvc.Namespace, Name: plan.Entry().Name})
	entry, _ := cached.(*corev1.Service)
	return plan.StandardRouting(entry)
}

// keepRoutes spares the present routes from pruning, while their successors cannot be made.
func (p *pass) keepRoutes(plan *resources.Plan) {
	for _, kind := range []*child.Kind{p.Kinds.Ingress, p.Kinds.HTTPRoute, p.Kinds.VirtualService, p.Kinds.Service} {
		p.wanted.Insert(childKey{kind, p.isvc.Name})
	}
	for _, c := range plan.Components {
		p.wanted.Insert(childKey{p.Kinds.HTTPRoute, c.Name})
	}
}
