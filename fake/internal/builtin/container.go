package builtin

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

// podContext is what the checks of a container need to know of its pod.
type podContext struct {
	spec *corev1.PodSpec
	// volumes holds the valid ones, by name.
	volumes map[string]corev1.VolumeSource
}

func isSidecar(init *corev1.Container) bool {
	return ptr.Deref(init.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
}

func (f *faults) containers(path *field.Path, pod podContext) {
	f.require(len(pod.spec.Containers) > 0, path.Child("containers"), "")
	names, hostPorts := map[string]bool{}, map[string]bool{}
	for i := range pod.spec.Containers {
		c, at := &pod.spec.Containers[i], path.Child("containers").Index(i)
		f.container(at, c, pod)
		unique(f, names, at.Child("name"), c.Name)
		f.hostPorts(at.Child("ports"), c.Ports, hostPorts)
		f.probesAndHooks(at, c, pod.spec)
		if pod.spec.HostNetwork {
			f.hostNetworkPorts(at.Child("ports"), c.Ports)
		}
	}
	for i := range pod.spec.InitContainers {
		c, at := &pod.spec.InitContainers[i], path.Child("initContainers").Index(i)
		f.container(at, c, pod)
		unique(f, names, at.Child("name"), c.Name)
		// Init containers run one by one, so they may share a port. A server blames the first of them for any clash.
		f.hostPorts(path.Child("initContainers").Index(0).Child("ports"), c.Ports, map[string]bool{})
		if isSidecar(c) {
			f.probesAndHooks(at, c, pod.spec)
		} else {
			f.noProbesOrHooks(at, c)
		}
	}
}

func (f *faults) container(path *field.Path, c *corev1.Container, pod podContext) {
	f.label(path.Child("name"), c.Name)
	f.require(c.Image != "", path.Child("image"), "")
	oneOf(f, path.Child("imagePullPolicy"), c.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	oneOf(f, path.Child("terminationMessagePolicy"), c.TerminationMessagePolicy, "File", "FallbackToLogsOnError")
	f.containerPorts(path.Child("ports"), c.Ports)
	for i, env := range c.Env {
		f.env(path.Child("env").Index(i), env)
	}
	f.envFrom(path.Child("envFrom"), c.EnvFrom)
	f.mounts(path.Child("volumeMounts"), c, pod.volumes)
	f.devices(path.Child("volumeDevices"), c, pod.volumes)
	f.resources(path.Child("resources"), c.Resources)
	f.resourceClaimUses(path.Child("resources", "claims"), c.Resources.Claims, pod.spec.ResourceClaims)
	f.resizePolicies(path.Child("resizePolicy"), c.ResizePolicy, pod.spec.RestartPolicy)
	f.containerSecurity(path.Child("securityContext"), c.SecurityContext, pod.spec)
}

func (f *faults) containerPorts(path *field.Path, ports []corev1.ContainerPort) {
	names := map[string]bool{}
	for i, port := range ports {
		at := path.Index(i)
		f.optional(at.Child("name"), port.Name, validation.IsValidPortName)
		if len(validation.IsValidPortName(port.Name)) == 0 {
			unique(f, names, at.Child("name"), port.Name)
		}
		if f.require(port.ContainerPort != 0, at.Child("containerPort"), "") {
			f.portNumber(at.Child("containerPort"), port.ContainerPort)
		}
		if port.HostPort != 0 {
			f.portNumber(at.Child("hostPort"), port.HostPort)
		}
		f.protocol(at.Child("protocol"), port.Protocol)
	}
}

func (f *faults) hostPorts(path *field.Path, ports []corev1.ContainerPort, taken map[string]bool) {
	for i, port := range ports {
		if port.HostPort != 0 {
			unique(f, taken, path.Index(i).Child("hostPort"), fmt.Sprintf("%s/%s/%d", port.Protocol, port.HostIP, port.HostPort))
		}
	}
}

func (f *faults) hostNetworkPorts(path *field.Path, ports []corev1.ContainerPort) {
	for i, port := range ports {
		f.check(port.HostPort == 0 || port.HostPort == port.ContainerPort,
			path.Index(i).Child("hostPort"), port.HostPort, "must match `containerPort` when `hostNetwork` is true")
	}
}

func (f *faults) protocol(path *field.Path, protocol corev1.Protocol) {
	oneOf(f, path, protocol, "SCTP", "TCP", "UDP")
}

func (f *faults) port(path *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.String {
		f.matches(path, port.StrVal, validation.IsValidPortName)
	} else {
		f.portNumber(path, port.IntVal)
	}
}

func (f *faults) portNumber(path *field.Path, port int32) {
	f.invalid(path, port, validation.IsValidPortNum(int(port))...)
}
