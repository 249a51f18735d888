package sets

import (
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/reconcile"
)

// These tests are of sources that are no members of the workload's set.

func TestRestartOnTheDataThatIsPassed(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		apply := func(action reconcile.Action, rolls bool, sources ...reconcile.Object) {
			t.Helper()
			r.Must(action, r.workload, reconcile.WithRestartOn(sources...))
			require.Equal(t, rolls, r.hasRolled())
			r.Must(reconcile.Unchanged, r.workload, reconcile.WithRestartOn(sources...))
		}
		// It is never stored, and names no namespace.
		settings := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: r.settings.GetName()}, Data: map[string]string{"level": "info"}}
		apply(reconcile.Created, false)
		apply(reconcile.Updated, false, settings)
		apply(reconcile.Unchanged, false, r.settings)
		settings.Data["empty"] = ""
		apply(reconcile.Updated, true, settings)
		settings.BinaryData = map[string][]byte{"blob": {0, 1}}
		apply(reconcile.Updated, true, settings)
		apply(reconcile.Unchanged, false, r.Edit(r.settings, `{data: {level: info, empty: "", dropped: null}, binaryData: {blob: "AA\nE="}}`))

		name := metav1.ObjectMeta{Name: r.secret.GetName(), Namespace: r.Namespace}
		secret := &corev1.Secret{ObjectMeta: name, StringData: map[string]string{"password": "one"}, Data: map[string][]byte{"none": nil}}
		err := r.Refuses(r.workload, e2e.Words("WithRestartOn", name.Name, "apply it before the workload"), reconcile.WithRestartOn(secret))
		require.False(t, reconcile.IsTerminal(err))
		r.Must(reconcile.Updated, r.workload, reconcile.WithRestartOn(secret), reconcile.WithDryRun())
		r.Must(reconcile.Created, secret)
		apply(reconcile.Updated, false, secret)
		read := &corev1.Secret{ObjectMeta: name}
		require.NoError(t, r.Applier.Get(t.Context(), read))
		apply(reconcile.Unchanged, false, read)
		apply(reconcile.Unchanged, false, r.Cluster.Get(r.secret))
		secret.StringData["password"] = "two"
		apply(reconcile.Updated, true, secret)
	})
}

func TestRestartOnAPassedSecretCostsNothingAtRest(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		built := e2e.With(r.secret, "one", "stringData", "password")
		read := r.Create(built, "admin")
		r.Must(reconcile.Created, r.workload, reconcile.WithRestartOn(built))

		r.startProcess(r.cacheOf(r.workload, built).options())
		r.Must(reconcile.Unchanged, r.workload, reconcile.WithRestartOn(built))
		require.Empty(t, r.Requests())
		r.startProcess(r.cacheOf(r.workload).options())
		r.Must(reconcile.Unchanged, r.workload, reconcile.WithRestartOn(read))
		require.Empty(t, r.Requests())
	})
}

func TestRestartOnASourceThatJoinsTheSet(t *testing.T) {
	underEachRestartSite(t, func(_ *testing.T, r *restartSite) {
		own := r.Manifest("Secret", "stringData: {token: one}")
		r.Must(reconcile.Created, own)
		r.keepsPods(r.on(own))
		own = e2e.With(own, "two", "stringData", "token")
		r.Must(reconcile.Updated, own)
		r.rollsOnce(r.on(own))
		own.SetNamespace("")
		nameOnly := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: own.GetName()}}
		r.keepsPods(setWith(r.on(nameOnly), own))
		r.rollsOnce(setWith(r.on(nameOnly), e2e.With(own, "three", "stringData", "token")))
	})
}

func TestRestartOnANameAloneIsWarnedOf(t *testing.T) {
	r := newRestartSite(e2e.OnReal(t), "ssa", "Deployment")
	r.workload = r.Manifest("Deployment", "")
	read := r.Create(e2e.With(r.settings, nil, "data"), "admin")
	result := r.Must(reconcile.Created, r.workload, reconcile.WithRestartOn(emptyConfigMap(r.settings)))
	require.Len(t, result.Warnings, 1)
	require.Contains(t, result.Warnings[0], "read it with Get first")
	require.Empty(t, r.Must(reconcile.Unchanged, r.workload, reconcile.WithRestartOn(read)).Warnings)
}

func TestRestartStampOfAnExportedManifestIsNotApplied(t *testing.T) {
	underEachRestartSite(t, func(t *testing.T, r *restartSite) {
		r.Must(reconcile.Created, r.workload)
		r.hasRolled()
		exported := e2e.With(e2e.With(r.workload, "1:old", "spec", "template", "metadata", "annotations", restartStamp), "1:{}", "metadata", "annotations", restartDigests)
		r.Must(reconcile.Unchanged, exported)
		require.False(t, r.hasRolled())
	})
}
