package sets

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

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/jsonval"
	"github.com/kconverge/kconverge/reconcile"
)

// Each test here shows that a member goes only after those that need it in order to go.

func setWaitsForPodsToStop(t *testing.T, site *setSite, _ *e2e.Applier) {
	for kind, status := range map[string]string{
		"Deployment": withOnePod["Deployment"], "StatefulSet": withOnePod["StatefulSet"], "DaemonSet": withOnePod["DaemonSet"],
		"Job": `{active: 1, startTime: "2020-01-01T00:00:00Z"}`,
	} {
		t.Run(kind, func(t *testing.T) {
			s := newSetSite(e2e.Connect(t, site.Config))
			a, account := s.Applier(reconcile.Options{}), s.Manifest("ServiceAccount", "")
			web := s.Manifest(kind, "pod: {terminationGracePeriodSeconds: 3600, serviceAccountName: "+account.GetName()+"}")
			a.MustApplySet(s.heldSet(account, web), s.owned())
			s.reportStatus(web, status)
			pod := s.Create(s.Manifest("Pod", ""), "controller")
			s.Patch(pod, "controller", strings.Replace(e2e.ControllerPatch(s.Get(web)), "controller: true", "controller: true, blockOwnerDeletion: true", 1))
			s.hold(pod)
			s.awaitCollector(s.Manifest("Pod", ""))
			a.AnswerWith(http.StatusForbidden, http.MethodGet, "/pods")

			s.deleteParent(metav1.DeletePropagationBackground)
			a.MustApplySet(s.heldSet(), s.owned())
			require.Eventually(t, func() bool { return s.Get(pod).GetDeletionTimestamp() != nil }, e2e.Patience, e2e.Tick)
			result := a.MustApplySet(s.heldSet(), s.owned())
			s.requireMarked(account)
			require.Equal(t, "Deleting", result.Condition("Ready").Reason)
			require.Contains(t, result.Message, web.GetName())
			require.Positive(t, result.RequeueAfter)

			s.letGo(pod)
			a.SettleSet(s.heldSet(), s.owned())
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
			s := newSetSite(e2e.OnReal(t))
			a, account := s.Applier(reconcile.Options{}), s.Manifest("ServiceAccount", "")
			web := s.Manifest("Deployment", "pod: {terminationGracePeriodSeconds: "+story.gracePeriod+"}")
			set := s.set(web)
			if story.needsAnyone {
				set.Add(account)
			}
			a.MustApplySet(set)
			if story.hasPods {
				s.rollOut(web)
			}
			a.RetryDeleteSet(set)
			s.requireAbsent(web, account)
		})
	}
}

func TestSetRemovesTheSourceOfItsOwnRightsLast(t *testing.T) {
	for name, kinds := range map[string]struct{ role, binding string }{
		"a Role": {"Role", "RoleBinding"}, "a ClusterRole": {"ClusterRole", "RoleBinding"}, "a ClusterRoleBinding": {"ClusterRole", "ClusterRoleBinding"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(e2e.OnReal(t))
			operator, there := s.operator(t, `{apiGroups: [rbac.authorization.k8s.io], resources: ["*"], verbs: ["*"]}`), s.elsewhere()
			role := there.role(kinds.role, "secrets, serviceaccounts, limitranges")
			binding, slow := there.binding(kinds.binding, role, operator.subjects), there.Manifest("LimitRange", "")
			members := []*unstructured.Unstructured{
				role, binding, slow, there.Manifest("ServiceAccount", ""), e2e.Annotated(there.secret(), "readiness-group", "-200"),
			}
			s.Applier(reconcile.Options{}).FinishSet(s.set(members...))
			require.Eventually(t, func() bool {
				_, err := operator.Endpoint(slow).Get(t.Context(), slow.GetName(), metav1.GetOptions{})
				return err == nil
			}, e2e.Patience, e2e.Tick)
			s.hold(slow)

			a := operator.Applier(reconcile.Options{})
			_, err := a.DeleteSet(t.Context(), s.set())
			s.requireMarked(role, binding)
			require.NoError(t, err)
			s.letGo(slow)
			require.True(t, a.MustDeleteSet(s.set()).Done)
			s.requireAbsent(members...)
		})
	}
}

func TestSetThatKeepsACRDMindsItsConversionService(t *testing.T) {
	for name, allowsDelete := range map[string]bool{"by default": false, "with AllowDelete": true} {
		t.Run(name, func(t *testing.T) {
			s := newSetSite(e2e.OnReal(t))
			a, crd, unrelated := s.Applier(reconcile.Options{}), s.newCRD(""), s.Manifest("Service", "spec: {ports: [{port: 80}]}")
			service := s.serveBehindService(t, convertByRenamingTheVersion(t))
			webhook := e2e.Object{"conversionReviewVersions": []any{"v1"}, "clientConfig": service.clientConfig}
			definition := e2e.With(crd.Unstructured, e2e.Object{"strategy": "Webhook", "webhook": webhook}, "spec", "conversion")
			versions := jsonval.Get(definition.Object, "spec", "versions").([]any)
			versions[0].(e2e.Object)["storage"] = false
			versions[1].(e2e.Object)["storage"] = true
			set := s.set(definition, service.Unstructured, unrelated)
			if allowsDelete {
				set = allowingDelete(set, definition)
			}
			a.SettleSet(set)
			// The shared server must not be left with a webhook that is gone.
			definitions := s.Endpoint(definition)
			t.Cleanup(func() {
				_, err := definitions.Patch(context.Background(), definition.GetName(), types.MergePatchType, []byte(`{"spec": {"conversion": null}}`), metav1.PatchOptions{})
				assert.NoError(t, err)
			})
			theirs := e2e.With(crd.installed().instance(), crd.group()+"/v2", "apiVersion")
			require.Eventually(t, func() bool { return s.TryCreate(theirs)() == nil }, e2e.Patience, e2e.Tick)
			s.Create(theirs, "user")

			var said strings.Builder
			e2e.RetryUntilDone(t, func() (reconcile.SetResult, error) {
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
		var review e2e.Object
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&review))
		request := jsonval.Map(review, "request")
		for _, item := range request["objects"].([]any) {
			item.(e2e.Object)["apiVersion"] = request["desiredAPIVersion"]
		}
		review["response"] = e2e.Object{"uid": request["uid"], "convertedObjects": request["objects"], "result": e2e.Object{"status": "Success"}}
		assert.NoError(t, json.NewEncoder(w).Encode(review))
	}
}

// A fake cluster plays the aggregated server, and keeps its objects when the APIService goes.
func setDeletesAggregatedObjectFirst(t *testing.T, s *setSite, a *e2e.Applier) {
	backend := newSetSite(e2e.OnFake(t))
	backend.Create(backend.Named(s.Namespace, "Namespace", nil), "admin")
	crd := backend.newCRD("").installed()
	widget := e2e.With(crd.instance(), s.Namespace, "metadata", "namespace")
	service := s.serveBehindService(t, servingGroupOf(t, backend.Config, crd.group()))
	registration := s.object("apiregistration.k8s.io/v1", "APIService",
		"spec: {group: "+crd.group()+", version: v1, groupPriorityMinimum: 100, versionPriority: 100}")
	registration.SetName("v1." + crd.group())
	for key, value := range service.clientConfig {
		registration = e2e.With(registration, value, "spec", key)
	}
	server := []*unstructured.Unstructured{service.Unstructured, alwaysReady(s.Manifest("Deployment", "")), registration}
	a.RetrySet(s.set(server...))
	a.RetrySet(setWith(s.set(server...), widget))
	backend.hold(widget)

	result := s.Applier(reconcile.Options{}).MustDeleteSet(s.set())
	s.requireMarked(server...)
	require.False(t, result.Done)
	backend.letGo(widget)
	a.RetryDeleteSet(s.set())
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
