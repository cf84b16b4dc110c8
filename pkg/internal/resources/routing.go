package resources

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kserve/kserve/pkg/constants"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"knative.dev/pkg/apis"
	"knative.dev/pkg/network"

	"modelwright.dev/modelwright/pkg/internal/child"
	"modelwright.dev/modelwright/pkg/internal/planner"
	"modelwright.dev/modelwright/pkg/internal/traffic"
)

// Routing is how clients reach a service.
type Routing struct {
	Routes []child.Object
	// URL is for clients outside the cluster, and Address for those inside.
	URL, Address *apis.URL
}

// ClusterLocal reports whether the label of its mode asks for a service or a graph not to be public.
func ClusterLocal(parent metav1.Object, mode constants.DeploymentModeType) bool {
	label := constants.VisibilityLabel
	if mode == constants.Standard {
		label = constants.NetworkVisibility
	}
	return parent.GetLabels()[label] == constants.ClusterLocalVisibility
}

// ComponentURL is a component's own URL in Standard mode: public, or else the one inside the cluster.
func (r *Resolved) ComponentURL(c *Component) *apis.URL {
	meta := r.metaOf(c)
	host, err := r.Config.Ingress.Host(c.Name, &meta)
	hasOwnHost := err == nil && !r.local() && !r.sharesHost()
	if hasOwnHost && !slices.Contains(r.Exposure.Refused, host) {
		return &apis.URL{Scheme: r.Config.Ingress.UrlScheme, Host: host}
	}
	url := r.ClusterURL(c.Name)
	if c.headless {
		url.Host += ":" + c.servicePorts()[0].TargetPort.String()
	}
	return url
}

// local reports whether a service in Standard mode has no name outside the cluster.
func (r *Resolved) local() bool {
	return r.clusterLocal() || r.Config.Ingress.IngressDomain == constants.ClusterLocalDomain
}

// Address is where clients inside the cluster reach the entry component in Standard mode. Its Service may be nil.
func (r *Resolved) Address(entry *corev1.Service) *apis.URL {
	address := r.ClusterURL(r.Entry().Name)
	if entry != nil && entry.Spec.ClusterIP == corev1.ClusterIPNone && len(entry.Spec.Ports) > 0 {
		address.Host += ":" + entry.Spec.Ports[0].TargetPort.String() // No proxy maps port 80.
	}
	return address
}

// StandardRouting returns the Ingress or HTTPRoutes; entry is the Service of the entry component.
// With an error, the address is still set: only the public host is missing.
func (r *Resolved) StandardRouting(entry *corev1.Service) (Routing, error) {
	routing := Routing{Address: r.Address(entry)}
	host, err := r.templatedHost(r.Service.Name)
	switch {
	case err != nil && r.Public():
		return routing, fmt.Errorf("%w; shorten the name or the domainTemplate, or label the service %s=%s",
			err, constants.NetworkVisibility, constants.ClusterLocalVisibility)
	case err != nil, r.local():
		routing.URL = routing.Address
		return routing, nil
	}
	routing.URL = &apis.URL{Scheme: r.Config.Ingress.UrlScheme, Host: cmp.Or(r.Host.Name, host)}

	switch {
	case !r.Public():
	case r.Config.Ingress.EnableGatewayAPI:
		path, err := r.Config.Ingress.Path(&r.Service.ObjectMeta)
		if err != nil {
			return routing, err
		}
		if path != "" && r.sharesHost() {
			routing.URL.Path = path
		}
		for _, route := range MakeHTTPRoutes(r, host, path) {
			routing.Routes = append(routing.Routes, route)
		}
		if r.Exposure.KeepsIngress {
			routing.Routes = append(routing.Routes, MakeIngress(r, host))
		}
	default:
		routing.Routes = []child.Object{MakeIngress(r, host)}
		if r.Host.TLSSecret != "" && !istioServesIngresses(&r.Config.Ingress) {
			routing.URL.Scheme = "https"
		}
	}
	withheld := func(route child.Object) bool { return !r.Exposure.allows(planner.IDOf(route)) }
	routing.Routes = slices.DeleteFunc(routing.Routes, withheld)
	return routing, nil
}

// KnativeRouting returns the VirtualService and its ExternalName Service; entry is the entry component's URL.
func (r *Resolved) KnativeRouting(entry *apis.URL) (Routing, error) {
	ingress := &r.Config.Ingress
	routing := Routing{URL: &apis.URL{Scheme: r.KnativeScheme(entry), Host: entry.Host}, Address: r.ClusterURL(r.Entry().Name)}
	path, err := ingress.Path(&r.Service.ObjectMeta)
	if err != nil {
		return routing, err
	}
	if !ingress.DisableIstioVirtualHost {
		routing.URL.Host = serviceHost(entry.Host, r.Entry())
		routing.Address = r.ClusterURL(r.Service.Name)
	}
	publicHost := routing.URL.Host
	if r.clusterLocal() || publicHost == routing.Address.Host {
		publicHost, path = "", ""
	}
	if !ingress.DisableIstioVirtualHost {
		routing.Routes = []child.Object{MakeVirtualService(r, publicHost, path), MakeExternalNameService(r)}
	}
	if r.Host.Name != "" && publicHost != "" {
		routing.URL.Host = r.Host.Name
	} else if path != "" {
		routing.URL.Host = ingress.IngressDomain
		routing.URL.Path = path
	}
	return routing, nil
}

// KnativeScheme returns the scheme for a URL that Knative publishes. urlScheme describes TLS that ends in front of Knative,
// so it cannot take https away, and does not apply inside the cluster.
func (r *Resolved) KnativeScheme(published *apis.URL) string {
	if published == nil {
		return r.Config.Ingress.UrlScheme
	}
	if published.Scheme == "https" || r.inCluster(published) {
		return published.Scheme
	}
	return r.Config.Ingress.UrlScheme
}

// inCluster reports whether a URL names a Service of the service's namespace.
func (r *Resolved) inCluster(url *apis.URL) bool {
	return len(traffic.Addressed(r.Service.Namespace, url)) > 0
}

// ExpectedKnativeURL returns the entry component's URL, as the status has it or else as Knative's default template makes it.
func (r *Resolved) ExpectedKnativeURL() *apis.URL {
	entry := r.Entry()
	if url := r.ComponentStatus(entry).URL; url != nil {
		return url
	}
	if r.clusterLocal() {
		return r.ClusterURL(entry.Name)
	}
	domain := append(slices.Clone(r.Config.KnativeDomains), r.Config.Ingress.IngressDomain)[0]
	return apis.HTTP(entry.Name + "." + r.Service.Namespace + "." + domain)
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

// Public reports whether a service in Standard mode gets routes.
func (r *Resolved) Public() bool {
	return !r.Config.Ingress.DisableIngressCreation && !r.local()
}

// ClusterURL is how a Service is reached from inside the cluster.
func (r *Resolved) ClusterURL(service string) *apis.URL {
	return apis.HTTP(network.GetServiceHostname(service, r.Service.Namespace))
}

// componentHost returns a component's own public host. It is "" if that would be the service's host,
// or invalid, as when the component's suffix makes it too long.
func (r *Resolved) componentHost(c *Component) string {
	host, _ := r.templatedHost(c.Name)
	if service, _ := r.templatedHost(r.Service.Name); host == service {
		return ""
	}
	return host
}

// withExtraDomains returns host, and host again under each additional domain in place of its own.
func (r *Resolved) withExtraDomains(host string, domains ...string) []string {
	hosts := []string{host}
	at := slices.IndexFunc(domains, func(domain string) bool { return strings.HasSuffix(host, "."+domain) })
	if at < 0 {
		return hosts
	}
	for _, extra := range r.Config.Ingress.ExtraDomains {
		alias := strings.TrimSuffix(host, domains[at]) + extra
		if !slices.Contains(hosts, alias) && len(validation.IsDNS1123Subdomain(alias)) == 0 {
			hosts = append(hosts, alias)
		}
	}
	return hosts
}
