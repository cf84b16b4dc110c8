package resources

import (
	"github.com/kserve/kserve/pkg/constants"

	"modelwright.dev/modelwright/pkg/child"
)

// Workloads returns the objects that run a component's pods.
func (p *Plan) Workloads(c *Component) []child.Object {
	switch {
	case p.Mode != constants.Standard:
		return []child.Object{MakeKnativeService(p, c)}
	case c.Worker != nil:
		return []child.Object{MakeDeployment(p, c), MakeWorkerDeployment(p, c)}
	}
	return []child.Object{MakeDeployment(p, c)}
}

// Support returns what stands around a component's workloads. Knative brings its own.
func (p *Plan) Support(c *Component) []child.Object {
	if p.Mode != constants.Standard {
		return nil
	}
	objects := []child.Object{MakeService(p, c)}
	if c.Worker != nil {
		for _, service := range MakeGroupServices(p, c) {
			objects = append(objects, service)
		}
	}
	switch c.Class {
	case constants.AutoscalerClassHPA:
		objects = append(objects, MakeHPA(p, c))
	case constants.AutoscalerClassKeda:
		objects = append(objects, MakeScaledObject(p, c))
	}
	return objects
}

// Prerequisites returns what has to exist before a component's pods are made.
func (p *Plan) Prerequisites(c *Component) []child.Object {
	if collector := MakeCollector(p, c); collector != nil && p.Mode == constants.Standard {
		return []child.Object{collector}
	}
	return nil
}

// Metrics returns the objects through which the service is scraped.
func (p *Plan) Metrics() []child.Object {
	if !p.Config.MetricsService || len(p.Components) == 0 {
		return nil
	}
	return []child.Object{MakeMetricsService(p), MakeServiceMonitor(p)}
}
