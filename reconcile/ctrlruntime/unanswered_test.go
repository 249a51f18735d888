package ctrlruntime_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	kreconcile "github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/ctrlruntime"
)

// A request that is refused or lost never stands in for an answer.

// answering answers with a status code the requests for which codeOf gives one.
func (w *world) answering(codeOf func(*http.Request) int) *rest.Config {
	cfg := rest.CopyConfig(w.admin)
	cfg.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			code := codeOf(r)
			if code == 0 {
				return next.RoundTrip(r)
			}
			body := fmt.Sprintf(`{"kind":"Status","apiVersion":"v1","status":"Failure","reason":%q,"code":%d,"message":"not now"}`,
				strings.ReplaceAll(http.StatusText(code), " ", ""), code)
			return &http.Response{StatusCode: code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
		})
	})
	return cfg
}

func TestAForbiddenReadOfCarriedValuesIsNoAnswer(t *testing.T) {
	w := newWorld(t)
	var generated atomic.Int32
	c := shopController{Desired: func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
		login := &corev1.Secret{ObjectMeta: named("", "login"), Immutable: ptr.To(true),
			StringData: map[string]string{"password": fmt.Sprint("generated-", generated.Add(1)), "user": shop.Spec["user"]}}
		login.Annotations = map[string]string{"eno.azure.io/recreate": "true"}
		m.Add(login, kreconcile.WithSetIfAbsent("data.password"))
		return nil
	}}
	var refusesOnce atomic.Bool
	w.newOperator(w.answering(func(r *http.Request) int {
		if r.Method == http.MethodGet && strings.Contains(r.URL.Path, "/secrets/kconverge-recreate-") && !w.exists(&corev1.Secret{ObjectMeta: named(w.namespace, "login")}) && refusesOnce.Swap(false) {
			return http.StatusForbidden
		}
		return 0
	})).add(c).start()
	shop, login := w.createShop("a", map[string]string{"user": "one"}), &corev1.Secret{ObjectMeta: named(w.namespace, "login")}
	w.awaitReason(shop, "Ready")
	before := string(w.live(login).(*corev1.Secret).Data["password"])
	w.patch(login, `{"metadata":{"finalizers":["test.example/slow"]}}`)
	w.patch(shop, `{"spec":{"user":"two"}}`)
	w.awaitReason(shop, "Progressing")

	refusesOnce.Store(true)
	w.patch(login, `{"metadata":{"finalizers":null}}`)
	w.awaitReason(shop, "Ready")
	assert.Equal(t, before, string(w.live(login).(*corev1.Secret).Data["password"]))
	var all corev1.SecretList
	require.NoError(t, w.user.List(t.Context(), &all, client.InNamespace(w.namespace)))
	assert.Equal(t, 1, len(all.Items), "Secrets")
}

func TestAMissingSchemaDoesNotMakeAMemberReady(t *testing.T) {
	for _, code := range []int{http.StatusServiceUnavailable, http.StatusNotFound, http.StatusForbidden} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			w := newWorld(t)
			_, vault := w.newVault()
			old := &corev1.Secret{ObjectMeta: named(w.namespace, "old-store")}
			c := shopController{Desired: func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
				if shop.Spec["vault"] == "" {
					m.Add(old)
				} else {
					m.Add(vault("v1"))
				}
				return nil
			}}
			var isDown atomic.Bool
			o := w.newOperator(w.answering(func(r *http.Request) int {
				if strings.HasPrefix(r.URL.Path, "/openapi") && isDown.Load() {
					return code
				}
				return 0
			})).add(c).start()
			shop := w.createShop("a", nil)
			w.awaitReason(shop, "Ready")
			isDown.Store(true)
			w.patch(shop, `{"spec":{"vault":"yes"}}`)
			o.poke(shop)
			isDown.Store(false)
			o.poke(shop)
			assert.Contains(t, w.awaitReason(shop, "Progressing").Message, "no status yet")
			assert.True(t, w.exists(old), "the Vault has no status yet, so its predecessor stays")
		})
	}
}

func TestAPasswordAndItsWorkloadSurviveALostRequest(t *testing.T) {
	w := newWorld(t)
	var generated atomic.Int32
	c := shopController{Desired: func(_ context.Context, shop *Shop, m *ctrlruntime.Members) error {
		login := &corev1.Secret{ObjectMeta: named("", shop.Name), Immutable: ptr.To(true),
			StringData: map[string]string{"password": fmt.Sprint("generated-", generated.Add(1)), "user": shop.Spec["user"]}}
		login.Annotations = map[string]string{"eno.azure.io/recreate": "true"}
		m.Add(login, kreconcile.WithSetIfAbsent("data.password"))
		user := cronJobReading(w, shop.Name)
		user.Name, user.Annotations = shop.Name, map[string]string{"eno.azure.io/replace": "true"}
		m.Add(user, kreconcile.WithRestartOn(login))
		return nil
	}}
	cl := w.plainClient()
	for last, isOver := int32(1), false; !isOver && last < 80; last++ {
		shop := w.createShop(fmt.Sprint("s", last), map[string]string{"user": "one"})
		login, user := &corev1.Secret{ObjectMeta: named(w.namespace, shop.Name)}, cronJobReading(w, "")
		user.Name = shop.Name
		require.NoError(t, passAs(t, "old", c, cl, shop))
		before := w.live(login).(*corev1.Secret).Data["password"]
		w.patch(shop, `{"spec":{"user":"two"}}`)
		var sent atomic.Int32
		isOver = passAs(t, "old", c, w.clientThatLoses(func(*http.Request) bool { return sent.Add(1) > last }), shop) == nil
		renamed := c
		renamed.ApplyOptions = []kreconcile.Option{kreconcile.WithAdopt("old")}
		for range 2 {
			require.NoError(t, passAs(t, "new", renamed, cl, shop), last)
		}
		assert.Equal(t, before, w.live(login).(*corev1.Secret).Data["password"], last)
		live, _ := read(w, user)
		assert.NotEmpty(t, live.Spec.JobTemplate.Spec.Template.Annotations["kconverge/restart-stamp"], last)
	}
	var all corev1.SecretList
	require.NoError(t, w.user.List(t.Context(), &all, client.InNamespace(w.namespace)))
	for _, secret := range all.Items {
		assert.NotContains(t, secret.Name, "kconverge-recreate")
	}
}
