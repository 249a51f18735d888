package server

import (
	"net/http"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"github.com/kconverge/kconverge/fake/internal/kind"
	"github.com/kconverge/kconverge/fake/internal/openapi"
)

// modelled is the release whose behaviour the fake has.
var modelled = version.Info{Major: "1", Minor: "34", GitVersion: "v1.34.3+fake"}

// discover answers a request that is not for a resource.
func (c *call) discover() (reply, error) {
	if c.http.Method != http.MethodGet {
		return reply{}, errMethodNotAllowed
	}
	path := strings.Trim(c.Path, "/")
	switch path {
	case "healthz", "livez", "readyz":
		return raw("text/plain; charset=utf-8", []byte("ok")), nil
	case "version":
		return ok(modelled), nil
	case "api":
		if c.wantsAggregated() {
			return c.aggregated([]metav1.APIGroup{{Versions: []metav1.GroupVersionForDiscovery{{Version: "v1"}}}}), nil
		}
		return ok(metav1.APIVersions{TypeMeta: metav1.TypeMeta{Kind: "APIVersions"}, Versions: []string{"v1"}}), nil
	case "apis":
		if c.wantsAggregated() {
			return c.aggregated(c.groups()), nil
		}
		return ok(metav1.APIGroupList{TypeMeta: metaType("APIGroupList"), Groups: c.groups()}), nil
	case "openapi/v2":
		return c.openAPIV2()
	case "openapi/v3":
		return ok(c.openAPIIndex()), nil
	}
	return c.discoverGroup(path)
}

// discoverGroup answers a path that names a group or a group version.
func (s *Server) discoverGroup(path string) (reply, error) {
	groupPath, wantsOpenAPI := strings.CutPrefix(path, "openapi/v3/")
	if !strings.HasPrefix(groupPath, "api/") && !strings.HasPrefix(groupPath, "apis/") {
		return reply{}, kind.NotModelled("the path /%s", path)
	}
	for _, gv := range s.kinds.groupVersions {
		if groupPath != openapi.PathOf(gv) {
			continue
		}
		if wantsOpenAPI {
			return s.openAPIV3(gv)
		}
		return ok(s.resources(gv)), nil
	}
	for _, group := range s.groups() {
		if path == "apis/"+group.Name {
			group.TypeMeta = metaType("APIGroup")
			return ok(group), nil
		}
	}
	return reply{}, errNoSuchPath
}

func (s *Server) groups() []metav1.APIGroup {
	var groups []metav1.APIGroup
	for _, gv := range s.kinds.groupVersions {
		if gv.Group == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(group metav1.APIGroup) bool { return group.Name == gv.Group })
		if i < 0 {
			i, groups = len(groups), append(groups, metav1.APIGroup{Name: gv.Group})
		}
		group := &groups[i]
		group.Versions = append(group.Versions, metav1.GroupVersionForDiscovery{GroupVersion: gv.String(), Version: gv.Version})
		slices.SortFunc(group.Versions, func(a, b metav1.GroupVersionForDiscovery) int {
			return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
		})
		group.PreferredVersion = group.Versions[0]
	}
	return groups
}

func (s *Server) resources(gv schema.GroupVersion) metav1.APIResourceList {
	list := metav1.APIResourceList{TypeMeta: metaType("APIResourceList"), GroupVersion: gv.String()}
	for _, k := range s.kinds.in(gv) {
		list.APIResources = append(list.APIResources, metav1.APIResource{
			Name: k.Plural, SingularName: k.Singular, Kind: k.GVK.Kind, Namespaced: k.Is(kind.Namespaced),
			ShortNames: k.ShortNames, Categories: k.Categories, Verbs: discoveredVerbs(k),
		})
		for _, name := range k.Subresources() {
			list.APIResources = append(list.APIResources, subresource(k, name))
		}
	}
	return list
}

func discoveredVerbs(k *kind.Kind) []string {
	switch {
	case k.Is(kind.Unmodelled):
		// With no verbs, a client that walks every resource passes it by.
		return []string{}
	case k.Is(kind.Command):
		return []string{"create"}
	case k.Resource() == kind.Namespaces:
		return []string{"create", "delete", "get", "list", "patch", "update", "watch"}
	}
	return []string{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
}

func subresource(k *kind.Kind, name string) metav1.APIResource {
	resource := metav1.APIResource{
		Name: k.Plural + "/" + name, Kind: k.GVK.Kind, Namespaced: k.Is(kind.Namespaced), Verbs: []string{"get", "patch", "update"},
	}
	switch name {
	case "scale":
		resource.Group, resource.Version, resource.Kind = "autoscaling", "v1", "Scale"
	case "finalize":
		resource.Verbs = []string{"update"}
	}
	if extra := k.ExtraNamed(name); extra != nil && extra.Command != nil {
		gvk := extra.Command.GVK
		resource.Kind, resource.Verbs = gvk.Kind, []string{"create"}
		if gvk.GroupVersion() != k.GVK.GroupVersion() {
			resource.Group, resource.Version = gvk.Group, gvk.Version
		}
	}
	return resource
}
