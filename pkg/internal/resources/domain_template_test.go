package resources

import (
	"testing"
)

func TestWhatDomainTemplateGivesAService(t *testing.T) {
	const spec = "predictor: {model: {modelFormat: {name: sklearn}, storageUri: gs://models/iris}}"
	type hosts struct {
		// Service and Predictor are empty where the host is invalid.
		Service, Predictor string
		Shared             bool
	}
	tests := []struct {
		name, template string
		want           hosts
	}{
		{"by name", "{{.Name}}.models.example", hosts{"a.models.example", "a-predictor.models.example", false}},
		{"by annotation", "{{.Name}}.{{.Annotations.team}}.example", hosts{"a.red.example", "a-predictor.red.example", false}},
		{"one host for all", "models.example", hosts{"models.example", "models.example", true}},
		{"an invalid host for all", "all_models.example", hosts{}},
	}
	for _, tt := range tests {
		t.Run(tt.name, func(t *testing.T) {
			resolved := resolveService(t, "team: red", spec, withIngress(t, `"domainTemplate": "`+tt.template+`"`))
			onDemand := *resolved
			onDemand.templated = nil

			for what, r := range map[string]*Resolved{"worked out beforehand": resolved, "worked out on demand": &onDemand} {
				got := hosts{Shared: r.sharesHost()}
				got.Service, _ = r.templatedHost(r.Service.Name)
				got.Predictor, _ = r.templatedHost(r.Entry().Name)
				expectEqual(t, "The hosts, "+what, got, tt.want)
			}
		})
	}
}
