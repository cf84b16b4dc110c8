package resources

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/network"

	"modelwright.dev/modelwright/pkg/child"
)

// Routing is how clients reach a service.
type Routing struct {
	Routes []child.Object
	// URL is for clients outside the cluster, and Address for those inside.
	URL, Address *apis.URL
}

// RouteNeeds lists the components that must have come up before routes are made or moved.
func (p *Plan) RouteNeeds() []*Component {
	switch {
	case p.Mode == constants.Standard && !p.public():
		return nil
	case p.Mode == constants.Standard && !p.Config.Ingress.EnableGatewayAPI:
		// Each component has a host of its own, so an explainer need not hold up a transformer.
		return p.Components[:min(2, len(p.Components))]
	}
	return p.Components
}

// ComponentURL is a component's own URL in Standard mode: public, or else the one inside the cluster.
func (p *Plan) ComponentURL(c *Component) *apis.URL {
	meta := p.metaOf(c)
	if host, err := p.Config.Ingress.Host(c.Name, &meta); err == nil {
		return apis.HTTP(host)
	}
	return p.clusterURL(c.Name)
}

// StandardRouting returns the Ingress or HTTPRoutes; entry is the Service of the entry component.
// With an error, the address is still set: only the public host is missing.
func (p *Plan) StandardRouting(entry *corev1.Service) (Routing, error) {
	r := Routing{Address: p.clusterURL(p.Entry().Name)}
	if entry != nil && entry.Spec.ClusterIP == corev1.ClusterIPNone && len(entry.Spec.Ports) > 0 {
		r.Address.Host += ":" + entry.Spec.Ports[0].TargetPort.String() // No proxy maps port 80.
	}
	host, err := p.Config.Ingress.Host(p.Service.Name, &p.Service.ObjectMeta)
	switch {
	case err != nil && p.public():
		return r, fmt.Errorf("%w; shorten the name or the domainTemplate, or label the service %s=%s",
			err, constants.NetworkVisibility, constants.ClusterLocalVisibility)
	case err != nil:
		r.URL = r.Address
		return r, nil
	}
	r.URL = &apis.URL{Scheme: p.Config.Ingress.UrlScheme, Host: host}

	switch {
	case !p.public():
	case p.Config.Ingress.EnableGatewayAPI:
		path, err := p.Config.Ingress.Path(&p.Service.ObjectMeta)
		if err != nil {
			return r, err
		}
		for _, route := range MakeHTTPRoutes(p, host, path) {
			r.Routes = append(r.Routes, route)
		}
	default:
		r.Routes = []child.Object{MakeIngress(p, host)}
	}
	return r, nil
}

// KnativeRouting returns the VirtualService and its ExternalName Service; entry is the entry component's URL.
func (p *Plan) KnativeRouting(entry *apis.URL) (Routing, error) {
	ingress := &p.Config.Ingress
	r := Routing{URL: &apis.URL{Scheme: ingress.UrlScheme, Host: entry.Host}, Address: p.clusterURL(p.Entry().Name)}
	path, err := ingress.Path(&p.Service.ObjectMeta)
	if err != nil {
		return r, err
	}
	if !ingress.DisableIstioVirtualHost {
		r.URL.Host, r.Address = serviceHost(entry.Host, p.Entry()), p.clusterURL(p.Service.Name)
	}
	publicHost := r.URL.Host
	if p.Service.Labels[constants.VisibilityLabel] == constants.ClusterLocalVisibility || publicHost == r.Address.Host {
		publicHost, path = "", ""
	}
	if !ingress.DisableIstioVirtualHost {
		r.Routes = []child.Object{MakeVirtualService(p, publicHost, path), MakeExternalNameService(p)}
	}
	if path != "" {
		r.URL.Host, r.URL.Path = ingress.IngressDomain, path
	}
	return r, nil
}

// serviceHost is a component's Knative host without the component's suffix. KServe also drops a
// "-default" that follows it, which clients of such a host have come to rely on.
func serviceHost(host string, c *Component) string {
	short := strings.TrimSuffix(c.Name, "-"+string(c.Type))
	if strings.Contains(host, c.Name+"-default") {
		return strings.Replace(host, c.Name+"-default", short, 1)
	}
	return strings.Replace(host, c.Name, short, 1)
}

func (p *Plan) public() bool {
	return !p.Config.Ingress.DisableIngressCreation && p.Config.Ingress.IngressDomain != constants.ClusterLocalDomain &&
		p.Service.Labels[constants.NetworkVisibility] != constants.ClusterLocalVisibility
}

func (p *Plan) clusterURL(service string) *apis.URL {
	return apis.HTTP(network.GetServiceHostname(service, p.Service.Namespace))
}

// componentHost is "" for a host that does not fit; the service's own may still.
func (p *Plan) componentHost(c *Component) string {
	host, _ := p.Config.Ingress.Host(c.Name, &p.Service.ObjectMeta)
	return host
}

// withExtraDomains returns host, and host again under each additional domain in place of its own.
func (p *Plan) withExtraDomains(host string, domains ...string) []string {
	hosts := []string{host}
	at := slices.IndexFunc(domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
	if at < 0 {
		return hosts
	}
	for _, extra := range p.Config.Ingress.ExtraDomains {
		alias := strings.TrimSuffix(host, domains[at]) + extra
		if !slices.Contains(hosts, alias) && len(validation.IsDNS1123Subdomain(alias)) == 0 {
			hosts = append(hosts, alias)
		}
	}
	return hosts
}
