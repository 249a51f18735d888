package reconcile_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a member goes only after those that need it in order to go.

func setWaitsForPodsToStop(t *testing.T, site *setSite, _ *applier) {
	for kind, status := range map[string]string{
		"Deployment": withOnePod["Deployment"], "StatefulSet": withOnePod["StatefulSet"], "DaemonSet": withOnePod["DaemonSet"],
		"Job": `{active: 1, startTime: "2020-01-01T00:00:00Z"}`,
	} {
		t.Run(kind, func(t *testing.T) {
			s := newSetSite(connect(t, site.cfg))
			a, account := s.applier(reconcile.Options{}), s.manifest("ServiceAccount", "")
			web := s.manifest(kind, "pod: {terminationGracePeriodSeconds: 3600, serviceAccountName: "+account.GetName()+"}")
			a.applySet(s.heldSet(account, web), s.owned())
			s.reportStatus(web, status)
			pod := s.create(s.manifest("Pod", ""), "controller")
			s.patch(pod, "controller", strings.Replace(controllerPatch(s.get(web)), "controller: true", "controller: true, blockOwnerDeletion: true", 1))
			s.hold(pod)
			s.awaitCollector(s.manifest("Pod", ""))
			a.answerWith(http.StatusForbidden, http.MethodGet, "/pods")

			s.deleteParent(metav1.DeletePropagationBackground)
			a.applySet(s.heldSet(), s.owned())
			require.Eventually(t, func() bool { return s.get(pod).GetDeletionTimestamp() != nil }, patience, tick)
			result := a.applySet(s.heldSet(), s.owned())
			s.requireMarked(account)
			require.Equal(t, "Deleting", result.Condition("Ready").Reason)
			require.Contains(t, result.Message, web.GetName())
			require.Positive(t, result.RequeueAfter)

			s.letGo(pod)
			a.settleSet(s.heldSet(), s.owned())
			s.requireAbsent(pod, web, account, s.parent)
		})
	}
}

// The shared server has no garbage collector, so a deletion in the foreground never ends there.
func TestSetWaitsForPodsNoLongerThanItMust(t *testing.T) {
	for name, story := range map[string]struct {
		gracePeriod          string
		hasPods, needsAnyone bool
	}{
		"the grace period passes": {gracePeriod: "1", hasPods: true, needsAnyone: true},
		"it has no pods":          {gracePeriod: "3600", needsAnyone: true},
		"nothing goes after it":   {gracePeriod: "3600", hasPods: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(onReal(t))
			a, account := s.applier(reconcile.Options{}), s.manifest("ServiceAccount", "")
			web := s.manifest("Deployment", "pod: {terminationGracePeriodSeconds: "+story.gracePeriod+"}")
			set := s.set(web)
			if story.needsAnyone {
				set.Add(account)
			}
			a.applySet(set)
			if story.hasPods {
				s.rollOut(web)
			}
			a.retryDeleteSet(set)
			s.requireAbsent(web, account)
		})
	}
}

func TestSetRemovesTheSourceOfItsOwnRightsLast(t *testing.T) {
	for name, kinds := range map[string]struct{ role, binding string }{
		"a Role": {"Role", "RoleBinding"}, "a ClusterRole": {"ClusterRole", "RoleBinding"}, "a ClusterRoleBinding": {"ClusterRole", "ClusterRoleBinding"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(onReal(t))
			operator, there := s.operator(t, `{apiGroups: [rbac.authorization.k8s.io], resources: ["*"], verbs: ["*"]}`), s.elsewhere()
			role := there.role(kinds.role, "secrets, serviceaccounts, limitranges")
			binding, slow := there.binding(kinds.binding, role, operator.subjects), there.manifest("LimitRange", "")
			members := []*unstructured.Unstructured{
				role, binding, slow, there.manifest("ServiceAccount", ""), annotated(there.secret(), "readiness-group", "-200"),
			}
			s.applier(reconcile.Options{}).finishSet(s.set(members...))
			require.Eventually(t, func() bool {
				_, err := operator.endpoint(slow).Get(t.Context(), slow.GetName(), metav1.GetOptions{})
				return err == nil
			}, patience, tick)
			s.hold(slow)

			a := operator.applier(reconcile.Options{})
			_, err := a.DeleteSet(t.Context(), s.set())
			s.requireMarked(role, binding)
			require.NoError(t, err)
			s.letGo(slow)
			require.True(t, a.deleteSet(s.set()).Done)
			s.requireAbsent(members...)
		})
	}
}

func TestSetThatKeepsACRDMindsItsConversionService(t *testing.T) {
	for name, allowsDelete := range map[string]bool{"by default": false, "with AllowDelete": true} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(onReal(t))
			a, crd, unrelated := s.applier(reconcile.Options{}), s.newCRD(""), s.manifest("Service", "spec: {ports: [{port: 80}]}")
			service := s.serveBehindService(t, convertByRenamingTheVersion(t))
			webhook := object{"conversionReviewVersions": []any{"v1"}, "clientConfig": service.clientConfig}
			definition := with(crd.Unstructured, object{"strategy": "Webhook", "webhook": webhook}, "spec", "conversion")
			versions := jsonval.Get(definition.Object, "spec", "versions").([]any)
			versions[0].(object)["storage"] = false
			versions[1].(object)["storage"] = true
			set := s.set(definition, service.Unstructured, unrelated)
			if allowsDelete {
				set = allowingDelete(set, definition)
			}
			a.settleSet(set)
			// The shared server must not be left with a webhook that is gone.
			definitions := s.endpoint(definition)
			t.Cleanup(func() {
				_, err := definitions.Patch(context.Background(), definition.GetName(), types.MergePatchType, []byte(`{"spec": {"conversion": null}}`), metav1.PatchOptions{})
				assert.NoError(t, err)
			})
			theirs := with(crd.installed().instance(), crd.group()+"/v2", "apiVersion")
			require.Eventually(t, func() bool { return s.tryCreate(theirs)() == nil }, patience, tick)
			s.create(theirs, "user")

			var said strings.Builder
			retryUntilDone(t, func() (reconcile.SetResult, error) {
				result, err := a.DeleteSet(t.Context(), set)
				for _, removed := range result.Removed {
					fmt.Fprintln(&said, removed.Message, removed.Warnings)
				}
				return result, err
			})
			s.requireReleased(definition, theirs)
			s.requireAbsent(unrelated)
			require.Contains(t, said.String(), "conver", "the result says nothing of the conversion")
		})
	}
}

func convertByRenamingTheVersion(t *testing.T) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var review object
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		request := jsonval.Map(review, "request")
		for _, item := range request["objects"].([]any) {
			item.(object)["apiVersion"] = request["desiredAPIVersion"]
		}
		review["response"] = object{"uid": request["uid"], "convertedObjects": request["objects"], "result": object{"status": "Success"}}
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	}
}

// A fake cluster plays the aggregated server, and keeps its objects when the APIService goes.
func setDeletesAggregatedObjectFirst(t *testing.T, s *setSite, a *applier) {
	backend := newSetSite(onFake(t))
	backend.create(backend.named(s.ns, "Namespace", nil), "admin")
	crd := backend.newCRD("").installed()
	widget := with(crd.instance(), s.ns, "metadata", "namespace")
	service := s.serveBehindService(t, servingGroupOf(t, backend.cfg, crd.group()))
	registration := s.object("apiregistration.k8s.io/v1", "APIService",
		"spec: {group: "+crd.group()+", version: v1, groupPriorityMinimum: 100, versionPriority: 100}")
	registration.SetName("v1." + crd.group())
	for key, value := range service.clientConfig {
		registration = with(registration, value, "spec", key)
	}
	server := []*unstructured.Unstructured{service.Unstructured, alwaysReady(s.manifest("Deployment", "")), registration}
	a.retrySet(s.set(server...))
	a.retrySet(setWith(s.set(server...), widget))
	backend.hold(widget)

	result := s.applier(reconcile.Options{}).deleteSet(s.set())
	s.requireMarked(server...)
	require.False(t, result.Done)
	backend.letGo(widget)
	a.retryDeleteSet(s.set())
	backend.requireAbsent(widget)
	s.requireAbsent(server...)
}

// servingGroupOf passes the requests for one API group to a fake cluster, which has no socket.
func servingGroupOf(t *testing.T, cfg *rest.Config, group string) http.HandlerFunc {
	transport, err := rest.TransportFor(cfg)
	require.NoError(t, err)
	target, err := url.Parse(cfg.Host)
	require.NoError(t, err)
	proxy := &httputil.ReverseProxy{Transport: transport, FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	return func(w http.ResponseWriter, r *http.Request) {
		// A watch, such as the garbage collector's, would keep the test's server from closing.
		if !strings.HasPrefix(r.URL.Path, "/apis/"+group) || r.URL.Query().Has("watch") {
			http.NotFound(w, r)
			return
		}
		proxy.ServeHTTP(w, r)
	}
}
