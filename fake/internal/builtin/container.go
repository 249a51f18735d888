package builtin

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func (f *faults) container(path *field.Path, c *corev1.Container, volumes map[string]bool) {
	f.label(path.Child("name"), c.Name)
	f.require(c.Image != "", path.Child("image"), "")
	f.containerPorts(path.Child("ports"), c.Ports)
	for i, env := range c.Env {
		f.env(path.Child("env").Index(i), env)
	}
	for _, from := range c.EnvFrom {
		if from.ConfigMapRef != nil && from.SecretRef != nil {
			f.invalid(path.Child("envFrom"), "", "may not have more than one field specified at a time")
		}
	}
	f.mounts(path.Child("volumeMounts"), c.VolumeMounts, volumes)
	oneOf(f, path.Child("imagePullPolicy"), c.ImagePullPolicy, "Always", "IfNotPresent", "Never")
	f.resources(path.Child("resources"), c.Resources)
	if c.Lifecycle != nil {
		f.hook(path.Child("lifecycle", "postStart"), c.Lifecycle.PostStart)
		f.hook(path.Child("lifecycle", "preStop"), c.Lifecycle.PreStop)
	}
	f.probe(path.Child("livenessProbe"), c.LivenessProbe)
	f.probe(path.Child("readinessProbe"), c.ReadinessProbe)
	f.probe(path.Child("startupProbe"), c.StartupProbe)
}

func (f *faults) containerPorts(path *field.Path, ports []corev1.ContainerPort) {
	names := map[string]bool{}
	for i, port := range ports {
		at := path.Index(i)
		if port.Name != "" {
			f.invalid(at.Child("name"), port.Name, validation.IsValidPortName(port.Name)...)
			unique(f, names, at.Child("name"), port.Name)
		}
		if f.require(port.ContainerPort != 0, at.Child("containerPort"), "") {
			f.port(at.Child("containerPort"), intstr.FromInt32(port.ContainerPort))
		}
		f.protocol(at.Child("protocol"), port.Protocol)
	}
}

func (f *faults) protocol(path *field.Path, protocol corev1.Protocol) {
	oneOf(f, path, protocol, "SCTP", "TCP", "UDP")
}

func (f *faults) port(path *field.Path, port intstr.IntOrString) {
	if port.Type == intstr.String {
		f.invalid(path, port.StrVal, validation.IsValidPortName(port.StrVal)...)
	} else {
		f.invalid(path, port.IntVal, validation.IsValidPortNum(port.IntValue())...)
	}
}

func (f *faults) env(path *field.Path, env corev1.EnvVar) {
	if f.require(env.Name != "", path.Child("name"), "") {
		f.invalid(path.Child("name"), env.Name, validation.IsRelaxedEnvVarName(env.Name)...)
	}
	if env.ValueFrom == nil {
		return
	}
	switch at, sources := path.Child("valueFrom"), len(setFields(*env.ValueFrom)); {
	case sources == 0:
		f.invalid(at, "", "must specify one of: `fieldRef`, `resourceFieldRef`, `configMapKeyRef` or `secretKeyRef`")
	case env.Value != "":
		f.invalid(at, "", "may not be specified when `value` is not empty")
	case sources > 1:
		f.invalid(at, "", "may not have more than one field specified at a time")
	}
}

func (f *faults) mounts(path *field.Path, mounts []corev1.VolumeMount, volumes map[string]bool) {
	taken := map[string]bool{}
	for i, mount := range mounts {
		at := path.Index(i)
		if !volumes[mount.Name] {
			f.add(field.NotFound(at.Child("name"), mount.Name))
		}
		if f.require(mount.MountPath != "", at.Child("mountPath"), "") && taken[mount.MountPath] {
			f.invalid(at.Child("mountPath"), mount.MountPath, "must be unique")
		}
		taken[mount.MountPath] = true
	}
}

func (f *faults) resources(path *field.Path, r corev1.ResourceRequirements) {
	for _, name := range slices.Sorted(maps.Keys(r.Limits)) {
		if limit := r.Limits[name]; limit.Sign() < 0 {
			f.invalid(path.Child("limits").Key(string(name)), limit.String(), "must be greater than or equal to 0")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Requests)) {
		request := r.Requests[name]
		if request.Sign() < 0 {
			f.invalid(path.Child("requests").Key(string(name)), request.String(), "must be greater than or equal to 0")
		}
		if limit, ok := r.Limits[name]; ok && request.Cmp(limit) > 0 {
			f.invalid(path.Child("requests"), request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, &limit))
		}
	}
}

func (f *faults) hook(path *field.Path, handler *corev1.LifecycleHandler) {
	if handler != nil {
		f.exclusive(path, *handler, "handler type")
	}
}

func (f *faults) probe(path *field.Path, probe *corev1.Probe) {
	if probe == nil {
		return
	}
	f.exclusive(path, probe.ProbeHandler, "handler type")
	switch {
	case probe.Exec != nil:
		f.require(len(probe.Exec.Command) > 0, path.Child("exec", "command"), "")
	case probe.HTTPGet != nil:
		f.port(path.Child("httpGet", "port"), probe.HTTPGet.Port)
	case probe.TCPSocket != nil:
		f.port(path.Child("tcpSocket", "port"), probe.TCPSocket.Port)
	}
}
