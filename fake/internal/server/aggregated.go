package server

import (
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// wantsAggregated reports whether to answer /api and /apis with every resource at once. Without
// Envtest a client asks for each group version, so that a test can count or fail each of those requests.
func (c *call) wantsAggregated() bool {
	for clause := range strings.SplitSeq(c.http.Header.Get("Accept"), ",") {
		if asked, _ := discovery.ContentTypeIsGVK(clause, aggregatedKind); asked {
			return c.Envtest
		}
	}
	return false
}

var aggregatedKind = apidiscoveryv2.SchemeGroupVersion.WithKind("APIGroupDiscoveryList")

func (s *Server) aggregated(groups []metav1.APIGroup) reply {
	list := apidiscoveryv2.APIGroupDiscoveryList{}
	list.SetGroupVersionKind(aggregatedKind)
	for _, group := range groups {
		item := apidiscoveryv2.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: group.Name}}
		for _, v := range group.Versions {
			item.Versions = append(item.Versions, apidiscoveryv2.APIVersionDiscovery{
				Version: v.Version, Freshness: apidiscoveryv2.DiscoveryFreshnessCurrent,
				Resources: s.aggregatedResources(schema.GroupVersion{Group: group.Name, Version: v.Version}),
			})
		}
		list.Items = append(list.Items, item)
	}
	out := ok(list)
	out.contentType = discovery.AcceptV2
	return out
}

func (s *Server) aggregatedResources(gv schema.GroupVersion) (resources []apidiscoveryv2.APIResourceDiscovery) {
	for _, r := range s.resources(gv).APIResources {
		response := &metav1.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
		// A subresource follows its resource.
		if _, name, isSubresource := strings.Cut(r.Name, "/"); isSubresource {
			parent := &resources[len(resources)-1]
			parent.Subresources = append(parent.Subresources,
				apidiscoveryv2.APISubresourceDiscovery{Subresource: name, ResponseKind: response, Verbs: r.Verbs})
			continue
		}
		scope := apidiscoveryv2.ScopeCluster
		if r.Namespaced {
			scope = apidiscoveryv2.ScopeNamespace
		}
		resources = append(resources, apidiscoveryv2.APIResourceDiscovery{
			Resource: r.Name, ResponseKind: response, Scope: scope, SingularResource: r.SingularName,
			Verbs: r.Verbs, ShortNames: r.ShortNames, Categories: r.Categories,
		})
	}
	return resources
}
