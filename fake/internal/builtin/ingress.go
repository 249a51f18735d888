package builtin

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const ingressClassAnnotation = "kubernetes.io/ingress.class"

var ingressRules = rules[*networkingv1.Ingress]{
	changed: specChanged[*networkingv1.Ingress],
	validate: func(f *faults, ingress, old *networkingv1.Ingress) {
		spec := &ingress.Spec
		f.check(len(spec.Rules) > 0 || spec.DefaultBackend != nil, specPath, spec.Rules, "either `defaultBackend` or `rules` must be specified")
		if spec.DefaultBackend != nil {
			f.ingressBackend(specPath.Child("defaultBackend"), *spec.DefaultBackend)
		}
		for i, rule := range spec.Rules {
			f.ingressRule(specPath.Child("rules").Index(i), rule)
		}
		for i, tls := range spec.TLS {
			at := specPath.Child("tls").Index(i)
			f.optional(at.Child("secretName"), tls.SecretName, validation.IsDNS1123Subdomain)
			for j, host := range tls.Hosts {
				f.matches(at.Child("hosts").Index(j), host, isHost)
			}
		}
		f.ifSet(specPath.Child("ingressClassName"), spec.IngressClassName, validation.IsDNS1123Subdomain)
		if class, isAnnotated := ingress.Annotations[ingressClassAnnotation]; isAnnotated && old == nil && spec.IngressClassName != nil {
			f.check(class == *spec.IngressClassName, field.NewPath("annotations", ingressClassAnnotation), class, "must match `ingressClassName`")
		}
	},
}

func (f *faults) ingressRule(path *field.Path, rule networkingv1.IngressRule) {
	f.optional(path.Child("host"), rule.Host, isHost)
	f.optional(path.Child("host"), rule.Host, isNoAddress)
	if rule.HTTP == nil {
		return
	}
	f.require(len(rule.HTTP.Paths) > 0, path.Child("http", "paths"), "")
	for i, route := range rule.HTTP.Paths {
		at := path.Child("http", "paths").Index(i)
		if !f.require(route.PathType != nil, at.Child("pathType"), "pathType must be specified") {
			continue
		}
		switch *route.PathType {
		case networkingv1.PathTypeExact, networkingv1.PathTypePrefix:
			f.matches(at.Child("path"), route.Path, isCleanURLPath)
		case networkingv1.PathTypeImplementationSpecific:
			f.optional(at.Child("path"), route.Path, isAbsolute)
		default:
			oneOf(f, at.Child("pathType"), *route.PathType, "Exact", "ImplementationSpecific", "Prefix")
		}
		f.ingressBackend(at.Child("backend"), route.Backend)
	}
}

func isCleanURLPath(path string) []string {
	segments := strings.Split(path, "/")
	hasDots := slices.Contains(segments, ".") || slices.Contains(segments, "..")
	isClean := !hasDots && !strings.Contains(path, "//") && !strings.Contains(strings.ToLower(path), "%2f")
	return append(isAbsolute(path), unless(isClean, "must not contain '//', '%2f', or a segment '.' or '..'")...)
}

func (f *faults) ingressBackend(path *field.Path, backend networkingv1.IngressBackend) {
	switch service := backend.Service; {
	case service != nil && backend.Resource != nil:
		f.invalid(path, "", "cannot set both resource and service backends")
	case service != nil:
		f.required(path.Child("service", "name"), service.Name, validation.IsDNS1035Label)
		f.backendPort(path, service.Port)
	case backend.Resource != nil:
		f.backendResource(path.Child("resource"), backend.Resource)
	default:
		f.invalid(path, "", "resource or service backend is required")
	}
}

func (f *faults) backendPort(backend *field.Path, port networkingv1.ServiceBackendPort) {
	switch at := backend.Child("service", "port"); {
	case port.Name != "" && port.Number != 0:
		f.invalid(backend, "", "cannot set both port name & port number")
	case port.Name != "":
		f.matches(at.Child("name"), port.Name, validation.IsValidPortName)
	case f.require(port.Number != 0, backend, "port name or number is required"):
		f.portNumber(at.Child("number"), port.Number)
	}
}

func (f *faults) backendResource(path *field.Path, ref *corev1.TypedLocalObjectReference) {
	f.ifSet(path.Child("apiGroup"), ref.APIGroup, validation.IsDNS1123Subdomain)
	f.required(path.Child("kind"), ref.Kind, isPathSegment)
	f.required(path.Child("name"), ref.Name, isPathSegment)
}
