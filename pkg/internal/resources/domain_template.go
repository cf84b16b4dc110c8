package resources

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// templatedHosts is what domainTemplate gives one service. A reconcile asks for these hosts in each of its plans,
// and every answer would otherwise run the template and validate the result.
type templatedHosts struct {
	byName map[string]templatedHost
	// ofAnother is the host of some other service in the namespace.
	ofAnother string
}

type templatedHost struct {
	host string
	err  error
}

// expandDomainTemplate works out the hosts of the service and its components.
func (r *Resolved) expandDomainTemplate() *templatedHosts {
	hosts := &templatedHosts{byName: map[string]templatedHost{}, ofAnother: r.hostOfAnother()}
	names := []string{r.Service.Name}
	for _, c := range r.Components {
		names = append(names, c.Name)
	}
	for _, name := range names {
		host, err := r.templatedHost(name)
		hosts.byName[name] = templatedHost{host, err}
	}
	return hosts
}

// templatedHost returns the public host of the service, or of a component of that name.
func (r *Resolved) templatedHost(name string) (string, error) {
	if r.templated != nil {
		if known, ok := r.templated.byName[name]; ok {
			return known.host, known.err
		}
	}
	return r.Config.Ingress.Host(name, &r.Service.ObjectMeta)
}

// sharesHost reports whether domainTemplate would give another service of the namespace the same host.
func (r *Resolved) sharesHost() bool {
	own, err := r.templatedHost(r.Service.Name)
	return err == nil && own == r.hostOfAnother()
}

func (r *Resolved) hostOfAnother() string {
	if r.templated != nil {
		return r.templated.ofAnother
	}
	another := metav1.ObjectMeta{Namespace: r.Service.Namespace, Name: r.Service.Name + "x"}
	host, _ := r.Config.Ingress.Host(another.Name, &another) // An invalid host is shared with nobody.
	return host
}
