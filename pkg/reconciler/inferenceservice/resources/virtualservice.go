package resources

import (
	"regexp"
	"slices"
	"strings"

	"github.com/kserve/kserve/pkg/apis/serving/v1beta1"
	"github.com/kserve/kserve/pkg/constants"
	istio "istio.io/api/networking/v1beta1"
	istiov1beta1 "istio.io/client-go/pkg/apis/networking/v1beta1"
	corev1 "k8s.io/api/core/v1"
)

// MakeVirtualService leads the service's hosts, through Knative's local gateway, to its components.
// publicHost is empty for a cluster-local service, and path where there is no pathTemplate.
func MakeVirtualService(p *Plan, publicHost, path string) *istiov1beta1.VirtualService {
	ingress := &p.Config.Ingress
	localHost := p.clusterURL(p.Service.Name).Host
	localGateways := []string{ingress.LocalGateway, constants.IstioMeshGateway}
	var publicHosts []string
	if publicHost != "" {
		publicHosts = p.withExtraDomains(publicHost, p.Config.KnativeDomains...)
	}
	onEveryHost := func(uri *istio.StringMatch) []*istio.HTTPMatchRequest {
		matches := []*istio.HTTPMatchRequest{match(uri, localHost, localGateways...)}
		for _, host := range publicHosts {
			matches = append(matches, match(uri, host, ingress.IngressGateway))
		}
		return matches
	}

	vs := &istiov1beta1.VirtualService{ObjectMeta: childMeta(p.Service, p.Service.Name, without(p.Service.Labels), p.passedOn(p.Service.Annotations))}
	p.dropRefusedInitialScale(vs.Annotations)
	vs.Spec.Hosts, vs.Spec.Gateways = []string{localHost}, slices.Clone(localGateways)
	if explainer := p.Component(v1beta1.ExplainerComponent); explainer != nil {
		vs.Spec.Http = append(vs.Spec.Http, istioRoute(p, explainer, nil, onEveryHost(regex(constants.ExplainPrefix()))...))
	}
	vs.Spec.Http = append(vs.Spec.Http, istioRoute(p, p.Entry(), nil, onEveryHost(nil)...))
	if publicHost == "" {
		return vs
	}

	vs.Spec.Hosts, vs.Spec.Gateways = append(vs.Spec.Hosts, publicHost), append(vs.Spec.Gateways, ingress.IngressGateway)
	if path != "" {
		vs.Spec.Hosts = append(vs.Spec.Hosts, ingress.IngressDomain)
		vs.Spec.Http = append(vs.Spec.Http, pathRoutes(p, strings.TrimSuffix(path, "/"))...)
	}
	vs.Spec.Hosts = append(vs.Spec.Hosts, publicHosts[1:]...)
	return vs
}

// MakeExternalNameService gives the service a name inside the cluster that resolves to the local gateway.
func MakeExternalNameService(p *Plan) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: childMeta(p.Service, p.Service.Name, nil, nil),
		Spec: corev1.ServiceSpec{
			Type: corev1.ServiceTypeExternalName, ExternalName: p.Config.Ingress.LocalGatewayServiceName, SessionAffinity: corev1.ServiceAffinityNone,
		},
	}
}

// pathRoutes serve the service under a prefix of the shared domain, and strip that prefix.
func pathRoutes(p *Plan, prefix string) []*istio.HTTPRoute {
	shared := func(uri *istio.StringMatch) *istio.HTTPMatchRequest {
		return match(uri, p.Config.Ingress.IngressDomain, p.Config.Ingress.IngressGateway)
	}
	var routes []*istio.HTTPRoute
	if explainer := p.Component(v1beta1.ExplainerComponent); explainer != nil {
		explain := regexp.QuoteMeta(prefix) + constants.PathBasedExplainPrefix()
		rewrite := &istio.HTTPRewrite{UriRegexRewrite: &istio.RegexRewrite{Match: explain, Rewrite: `\1`}}
		routes = append(routes, istioRoute(p, explainer, rewrite, shared(regex(explain))))
	}
	return append(routes, istioRoute(p, p.Entry(), &istio.HTTPRewrite{Uri: "/"},
		shared(&istio.StringMatch{MatchType: &istio.StringMatch_Prefix{Prefix: prefix + "/"}}),
		shared(&istio.StringMatch{MatchType: &istio.StringMatch_Exact{Exact: prefix}})))
}

func istioRoute(p *Plan, backend *Component, rewrite *istio.HTTPRewrite, matches ...*istio.HTTPMatchRequest) *istio.HTTPRoute {
	return &istio.HTTPRoute{
		Match:   matches,
		Rewrite: rewrite,
		Route: []*istio.HTTPRouteDestination{{Weight: 100, Destination: &istio.Destination{
			Host: p.Config.Ingress.KnativeLocalGatewayService, Port: &istio.PortSelector{Number: constants.CommonDefaultHttpPort},
		}}},
		Headers: &istio.Headers{Request: &istio.Headers_HeaderOperations{Set: map[string]string{
			constants.HostHeader:          p.clusterURL(backend.Name).Host,
			constants.IsvcNameHeader:      p.Service.Name,
			constants.IsvcNamespaceHeader: p.Service.Namespace,
		}}},
	}
}

func match(uri *istio.StringMatch, host string, gateways ...string) *istio.HTTPMatchRequest {
	return &istio.HTTPMatchRequest{Uri: uri, Authority: regex(constants.HostRegExp(host)), Gateways: gateways}
}

func regex(pattern string) *istio.StringMatch {
	return &istio.StringMatch{MatchType: &istio.StringMatch_Regex{Regex: pattern}}
}
