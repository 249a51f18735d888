package explore_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/fake/explore"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

// These bugs lie among the values that the comparison must otherwise leave out.
func TestBugsAmongRandomValues(t *testing.T) {
	testsize.SkipUnderRace(t)
	checkExhibits(t, map[string]exhibit{
		"two passwords that should be one": {passwordsDiverge, []string{
			`start | create secrets default/client | failure | after "start", Secret default/client: data.password does not hold data.password of Secret default/db; undisturbed, it does`,
		}},
		"old text beside a password": {oldTextBesidePassword, []string{
			`upgrade | update configmaps default/url | race | after "upgrade", ConfigMap default/url: data.value has another value than undisturbed`,
		}},
		"random name that is not recorded first": {nameNotRecorded, []string{
			`start | update apps/status default/shop | failure | after "start", there are 2 of ConfigMap default/backup-*; undisturbed, 1`,
		}},
		"uid of an object that has gone": {oldUID, []string{
			`delete the claim | update apps/status default/shop | failure | after "delete the claim", App default/shop: status.phase is "<uid of a deleted PersistentVolumeClaim default/data>"; undisturbed, "<uid of PersistentVolumeClaim default/data>"`,
		}},
		"new Job deleted for the old": {jobDeletedTwice, []string{
			`upgrade | delete jobs default/migrate | stale cache | after "upgrade", Job default/migrate is deleted 4 times; undisturbed, once`,
		}},
		"identifier made again by a blind patch": {identifierMadeAgain, []string{
			`start | patch apps/status default/shop | stale cache | after "start", App default/shop: status.phase is generated again; undisturbed, it stays fixed`,
		}},
		"concurrent writes whose errors are lost": {concurrentErrorsLost, []string{
			`start | create persistentvolumeclaims default/shop-0 | failure | after "start", PersistentVolumeClaim default/shop-0 is missing; other runs also affect PersistentVolumeClaim default/shop-1, PersistentVolumeClaim default/shop-2, PersistentVolumeClaim default/shop-3`,
		}},
		"rescue that makes a random name": {rescueWithRandomName, []string{
			`start | create persistentvolumeclaims default/data | stale cache | after "start", PersistentVolumeClaim default/data-* is left over`,
		}},
		"password from a counter": {passwordFromCounter, []string{
			`start | create secrets default/db | lost reply | after "start", Secret default/db: data.password is generated again; undisturbed, it stays fixed`,
		}},
		"certificate whose copy is in base64": {certificatesDiverge, []string{
			`start | create secrets default/tls | failure | after "start", ValidatingWebhookConfiguration shop: webhooks[shop.test.example].clientConfig.caBundle does not hold data.password of Secret default/tls; undisturbed, it does`,
		}},
		"identifier that is copied before it is stored": {identifiersDiverge, []string{
			`start | update apps/status default/shop | failure | after "start", App default/shop: status.phase does not hold data.value of ConfigMap default/id; undisturbed, it does; ConfigMap default/id: data.value does not hold status.phase of App default/shop; undisturbed, it does`,
		}},
		"address of a Service that has gone": {oldAddress, []string{
			`delete the Service | update apps/status default/shop | failure | after "delete the Service", App default/shop: status.phase does not hold spec.clusterIP of Service default/web; undisturbed, it does`,
		}},
		"generated name of an object that has gone": {oldName, []string{
			`delete the pod | update apps/status default/shop | failure | after "delete the pod", App default/shop: status.phase is "<a deleted shop-*>"; undisturbed, "shop-*"`,
		}},
		"rotation that is recorded before it is done": {rotationSkipped, []string{
			`upgrade | update secrets default/db | failure | after "upgrade", Secret default/db: data.password keeps its old value; undisturbed, it gets a new one`,
		}},
		"restart only in the pass that changes the settings": {restartSkipped, []string{
			`upgrade | update deployments default/shop | failure | after "upgrade", Deployment default/shop: spec.template.metadata.annotations.restarted-at keeps its old value; undisturbed, it gets a new one`,
		}},
		"two bugs in one status": {twoBugsInOneStatus, []string{
			`start | create configmaps default/first | failure | after "start", App default/shop: status.notes.first is "failed"; undisturbed, missing; other runs also affect status.notes.second of App default/shop`,
		}},
		"two bugs": {twoBugs, []string{
			`upgrade | update configmaps default/settings | race | after "upgrade", ConfigMap default/settings: data.value is "v1"; undisturbed, "v2"`,
			`start | create secrets default/db | stale cache | after "start", Secret default/db: data.password is generated again; undisturbed, it stays fixed`,
		}},
	})
}

func passwordsDiverge(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		first := owned(app, secret("db", rand.Text()))
		err := c.Create(ctx, first)
		if apierrors.IsAlreadyExists(err) && !buggy {
			err = c.live.Get(ctx, key("db"), first)
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		return client.IgnoreAlreadyExists(c.Create(ctx, owned(app, secret("client", "db://"+string(first.Data["password"])))))
	})
}

func oldTextBesidePassword(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		password, err := ensurePassword(ctx, c, app)
		if err != nil {
			return err
		}
		err = ensureConfigMap(ctx, c, app, "url", "db://shop:"+password+"@db/"+app.Spec.Version)
		if buggy && apierrors.IsConflict(err) {
			return nil
		}
		return err
	}, upgrade)
}

func nameNotRecorded(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		if app.Status.Phase != "" {
			return ensureConfigMap(ctx, c, app, app.Status.Phase, "")
		}
		name := "backup-" + utilrand.String(8)
		if buggy {
			if err := ensureConfigMap(ctx, c, app, name, ""); err != nil {
				return err
			}
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = name })
	})
}

func oldUID(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		volume := owned(app, claim("data"))
		err := c.live.Get(ctx, key("data"), volume)
		if apierrors.IsNotFound(err) {
			err = c.Create(ctx, volume)
		} else if buggy && app.Status.Phase != "" {
			return err
		}
		if err != nil {
			return err
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = string(volume.UID) })
	}, step("delete the claim", func(ctx context.Context, c client.Client) error { return c.Delete(ctx, claim("data")) }))
}

func jobDeletedTwice(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error { return ensureJob(ctx, c, app, !buggy) }, upgrade)
}

func identifierMadeAgain(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		if app.Status.Phase != "" {
			return nil
		}
		patch := client.MergeFromWithOptions(app.DeepCopyObject().(*App), client.MergeFromWithOptimisticLock{})
		if buggy {
			patch = client.MergeFrom(app.DeepCopyObject().(*App))
		}
		app.Status.Phase = rand.Text()
		return c.Status().Patch(ctx, app, patch)
	}, upgrade)
}

func concurrentErrorsLost(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		if app.Status.Phase == "Done" {
			return nil
		}
		results := make(chan error)
		for i := range 4 {
			go func() { results <- client.IgnoreAlreadyExists(c.Create(ctx, owned(app, claim(member(i))))) }()
		}
		if err := errors.Join(<-results, <-results, <-results, <-results); err != nil && !buggy {
			return err
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = "Done" })
	})
}

func rescueWithRandomName(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		if err := c.Get(ctx, key("data"), &corev1.PersistentVolumeClaim{}); !apierrors.IsNotFound(err) {
			return err
		}
		err := c.Create(ctx, owned(app, claim("data")))
		if buggy && apierrors.IsAlreadyExists(err) {
			return c.Create(ctx, owned(app, claim("data-"+utilrand.String(8))))
		}
		return err
	})
}

func passwordFromCounter(buggy bool) explore.Scenario {
	var counter atomic.Int32
	return onAppWithMemory(func() reconciler {
		stored := false
		return func(ctx context.Context, c clients, app *App) error {
			if stored {
				return nil
			}
			fresh := owned(app, secret("db", fmt.Sprint(counter.Add(1))))
			err := c.Create(ctx, fresh)
			if buggy && apierrors.IsAlreadyExists(err) {
				err = c.Update(ctx, fresh)
			}
			stored = client.IgnoreAlreadyExists(err) == nil
			return client.IgnoreAlreadyExists(err)
		}
	})
}

func twoBugs(buggy bool) explore.Scenario {
	s := passwordMadeAgain(buggy)
	s.Start = func(live, cached *rest.Config) (func(context.Context) error, error) {
		first, err := passwordMadeAgain(buggy).Start(live, cached)
		second, otherErr := swallowedConflict(buggy).Start(live, cached)
		return func(ctx context.Context) error { return errors.Join(first(ctx), second(ctx)) }, errors.Join(err, otherErr)
	}
	return s
}

func twoBugsInOneStatus(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		for _, name := range []string{"first", "second"} {
			if err := ensureConfigMap(ctx, c, app, name, ""); err != nil {
				return errors.Join(err, setStatus(ctx, c, app, func(s *AppStatus) { s.Notes[name] = "failed" }))
			}
		}
		return setStatus(ctx, c, app, func(s *AppStatus) {
			if !buggy {
				clear(s.Notes)
			}
		})
	})
}

func certificatesDiverge(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		stored := owned(app, secret("tls", rand.Text()))
		if !buggy {
			if err := getOrCreate(ctx, c, stored); err != nil {
				return err
			}
		}
		webhooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "shop"}, Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "shop.test.example", SideEffects: ptr.To(admissionv1.SideEffectClassNone), AdmissionReviewVersions: []string{"v1"},
			ClientConfig: admissionv1.WebhookClientConfig{CABundle: stored.Data["password"], URL: ptr.To("https://shop.test.example")},
		}}}
		if err := getOrCreate(ctx, c, webhooks); err != nil {
			return err
		}
		return getOrCreate(ctx, c, stored)
	})
}

func identifiersDiverge(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		id := cmp.Or(app.Status.Phase, rand.Text())
		writes := []func() error{
			func() error { return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = id }) },
			func() error { return getOrCreate(ctx, c, configMap("id", id)) },
		}
		if buggy {
			slices.Reverse(writes)
		}
		if err := writes[0](); err != nil {
			return err
		}
		return writes[1]()
	})
}

func oldAddress(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		web := service()
		err := c.live.Get(ctx, key(web.Name), web)
		if apierrors.IsNotFound(err) {
			err = c.Create(ctx, web)
		} else if buggy && app.Status.Phase != "" {
			return err
		}
		if err != nil {
			return err
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = web.Spec.ClusterIP })
	}, step("delete the Service", func(ctx context.Context, c client.Client) error { return c.Delete(ctx, service()) }))
}

func oldName(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		var pods corev1.PodList
		if err := c.live.List(ctx, &pods); err != nil {
			return err
		}
		if len(pods.Items) == 0 {
			pods.Items = append(pods.Items, *generatedPod(app))
			if err := c.Create(ctx, &pods.Items[0]); err != nil {
				return err
			}
		} else if buggy && app.Status.Phase != "" {
			return nil
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = pods.Items[0].Name })
	}, step("delete the pod", func(ctx context.Context, c client.Client) error {
		return c.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace("default"))
	}))
}

func rotationSkipped(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		db := secret("db", rand.Text())
		if err := getOrCreate(ctx, c, db); err != nil {
			return err
		}
		isDue := db.Labels["version"] != app.Spec.Version
		if buggy {
			isDue = app.Status.Phase != "" && app.Status.Phase != app.Spec.Version
		} else {
			db.Labels = map[string]string{"version": app.Spec.Version}
		}
		if err := setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = app.Spec.Version }); err != nil || !isDue {
			return err
		}
		db.Data["password"] = []byte(rand.Text())
		return c.Update(ctx, db)
	}, upgrade)
}

func restartSkipped(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		settings, pods := configMap("settings", app.Spec.Version), template("v1")
		restart := func() { pods.Annotations = map[string]string{"restarted-at": time.Now().Format(time.RFC3339Nano)} }
		restart()
		web := &appsv1.Deployment{ObjectMeta: named("shop"), Spec: appsv1.DeploymentSpec{Template: pods, Selector: &metav1.LabelSelector{MatchLabels: pods.Labels}}}
		if err := errors.Join(getOrCreate(ctx, c, settings), getOrCreate(ctx, c, web)); err != nil {
			return err
		}
		isDue := settings.Data["value"] != app.Spec.Version
		if err := ensureConfigMap(ctx, c, app, "settings", app.Spec.Version); err != nil {
			return err
		}
		if !buggy {
			isDue = web.Labels["version"] != app.Spec.Version
			web.Labels = map[string]string{"version": app.Spec.Version}
		}
		if !isDue {
			return nil
		}
		restart()
		web.Spec.Template = pods
		return c.Update(ctx, web)
	}, upgrade)
}
