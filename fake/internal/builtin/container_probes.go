package builtin

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

type namedProbe struct {
	name  string
	probe *corev1.Probe
}

func probesOf(c *corev1.Container) []namedProbe {
	return []namedProbe{{"livenessProbe", c.LivenessProbe}, {"readinessProbe", c.ReadinessProbe}, {"startupProbe", c.StartupProbe}}
}

func (f *faults) noProbesOrHooks(path *field.Path, c *corev1.Container) {
	const detail = "may not be set for init containers without restartPolicy=Always"
	f.forbid(c.Lifecycle != nil, path.Child("lifecycle"), detail)
	for _, p := range probesOf(c) {
		f.forbid(p.probe != nil, path.Child(p.name), detail)
	}
}

func (f *faults) probesAndHooks(path *field.Path, c *corev1.Container, pod *corev1.PodSpec) {
	if c.Lifecycle != nil {
		f.hook(path.Child("lifecycle", "postStart"), c.Lifecycle.PostStart, *pod.TerminationGracePeriodSeconds)
		f.hook(path.Child("lifecycle", "preStop"), c.Lifecycle.PreStop, *pod.TerminationGracePeriodSeconds)
	}
	for _, p := range probesOf(c) {
		if p.probe != nil {
			f.probe(path.Child(p.name), p.probe, p.name != "readinessProbe")
		}
	}
}

func (f *faults) hook(path *field.Path, hook *corev1.LifecycleHandler, gracePeriod int64) {
	if hook == nil {
		return
	}
	chosen := f.exclusive(path, *hook, "handler type")
	f.action(path, chosen, corev1.ProbeHandler{Exec: hook.Exec, HTTPGet: hook.HTTPGet, TCPSocket: hook.TCPSocket})
	if chosen == "sleep" {
		between(f, path.Child("sleep"), &hook.Sleep.Seconds, 0, gracePeriod)
	}
}

// probe takes kills for the probes whose failure ends the container.
func (f *faults) probe(path *field.Path, probe *corev1.Probe, kills bool) {
	f.action(path, f.exclusive(path, probe.ProbeHandler, "handler type"), probe.ProbeHandler)
	f.nonNegative(path.Child("initialDelaySeconds"), &probe.InitialDelaySeconds)
	f.nonNegative(path.Child("timeoutSeconds"), &probe.TimeoutSeconds)
	f.nonNegative(path.Child("periodSeconds"), &probe.PeriodSeconds)
	f.nonNegative(path.Child("successThreshold"), &probe.SuccessThreshold)
	f.nonNegative(path.Child("failureThreshold"), &probe.FailureThreshold)
	grace, gracePath := probe.TerminationGracePeriodSeconds, path.Child("terminationGracePeriodSeconds")
	if kills {
		f.check(probe.SuccessThreshold == 1, path.Child("successThreshold"), probe.SuccessThreshold, "must be 1")
		atLeast(f, gracePath, grace, 1)
	} else {
		f.check(grace == nil, gracePath, grace, "must not be set for readinessProbes")
	}
}

// action checks the chosen field of a handler.
func (f *faults) action(path *field.Path, chosen string, handler corev1.ProbeHandler) {
	switch at := path.Child(chosen); chosen {
	case "exec":
		f.require(len(handler.Exec.Command) > 0, at.Child("command"), "")
	case "httpGet":
		f.port(at.Child("port"), handler.HTTPGet.Port)
		oneOf(f, at.Child("scheme"), handler.HTTPGet.Scheme, "HTTP", "HTTPS")
		for _, header := range handler.HTTPGet.HTTPHeaders {
			f.matches(at.Child("httpHeaders"), header.Name, validation.IsHTTPHeaderName)
		}
	case "tcpSocket":
		f.port(at.Child("port"), handler.TCPSocket.Port)
	case "grpc":
		f.portNumber(at.Child("port"), handler.GRPC.Port)
	}
}
