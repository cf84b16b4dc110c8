package resources

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/kserve/kserve/pkg/constants"
	"github.com/kserve/kserve/pkg/utils"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"
)

const h2c = "kubernetes.io/h2c"

// MakeService returns the Service in front of a component's pods in Standard mode.
func MakeService(p *Plan, c *Component) *corev1.Service {
	service := &corev1.Service{
		ObjectMeta: p.metaOf(c),
		Spec:       corev1.ServiceSpec{Selector: c.selector(), Ports: servicePorts(c)},
	}
	if p.Config.Service.ServiceClusterIPNone {
		service.Spec.ClusterIP = corev1.ClusterIPNone
	}
	return service
}

// Running notes the pod template that a component really has, when ours is held back,
// so that its Service and routes go on leading to those pods' ports.
func (c *Component) Running(template *corev1.PodTemplateSpec) {
	c.Pod = template.Spec
}

func servicePorts(c *Component) []corev1.ServicePort {
	container := cmp.Or(utils.GetContainerWithName(&c.Pod, constants.TransformerContainerName),
		utils.GetContainerWithName(&c.Pod, constants.InferenceServiceContainerName), &c.Pod.Containers[0])
	declared := container.Ports
	if len(declared) == 0 {
		declared = []corev1.ContainerPort{{ContainerPort: defaultPort}}
	}

	ports := make([]corev1.ServicePort, len(declared))
	for i, port := range declared {
		ports[i] = corev1.ServicePort{
			Name: port.Name, Port: port.ContainerPort, TargetPort: intstr.FromInt32(port.ContainerPort), Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP),
		}
		if strings.Contains(port.Name, "grpc") || strings.Contains(port.Name, "h2c") {
			ports[i].AppProtocol = ptr.To(h2c)
		}
		if port.Name == "" && len(declared) > 1 {
			ports[i].Name = "port-" + strconv.Itoa(int(port.ContainerPort)) // A Service with several must name them all.
		}
	}
	if len(container.Ports) == 0 {
		ports[0].Name = c.Name
	}
	ports[0].Port = constants.CommonDefaultHttpPort
	if c.Annotations[constants.LoggerInternalAnnotationKey] != "" || c.Annotations[constants.BatcherInternalAnnotationKey] != "" {
		ports[0].TargetPort = intstr.FromInt32(constants.InferenceServiceDefaultAgentPort)
	}
	return ports
}
