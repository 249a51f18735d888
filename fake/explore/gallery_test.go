package explore_test

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/kconverge/kconverge/fake/explore"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

func TestTheGallery(t *testing.T) {
	testsize.SkipUnderRace(t)
	checkExhibits(t, map[string]exhibit{
		"finalizer goes before the clean-up": {finalizerGoesFirst, []string{
			`delete | delete configmaps default/bucket | failure | after "delete", ConfigMap default/bucket is left over`,
		}},
		"finalizer comes after the create": {finalizerComesLate, []string{
			`start | create configmaps default/bucket | early step | after "delete", ConfigMap default/bucket is left over`,
		}},
		"two writes that cannot be resumed": {twoWrites, []string{
			`start | create persistentvolumeclaims default/data | failure | after "start", PersistentVolumeClaim default/data is missing`,
		}},
		"create that is not idempotent": {createOnce, []string{
			`start | update apps/status default/shop | failure | after "start", the controller never rests: after 100 passes it still returns: persistentvolumeclaims "data" already exists`,
		}},
		"generated name on a stale cache": {generatedTwice, []string{
			`start | create pods default/shop-* | stale cache | after "start", there are 4 of Pod default/shop-*; undisturbed, 2`,
		}},
		"password made again on a cache miss": {passwordMadeAgain, []string{
			`start | create secrets default/db | stale cache | after "start", Secret default/db: data.password is generated again; undisturbed, it stays fixed`,
		}},
		"volume deleted on an old parent": {volumeDeleted, []string{
			`start | update apps/status default/shop | stale cache | after "start", PersistentVolumeClaim default/shop-0 is deleted once; undisturbed, never; PersistentVolumeClaim default/shop-1 is deleted once; undisturbed, never`,
		}},
		"swallowed error": {swallowedError, []string{
			`start | create configmaps default/shop-0 | failure | after "start", ConfigMap default/shop-0 is missing; other runs also affect ConfigMap default/shop-1`,
		}},
		"swallowed conflict": {swallowedConflict, []string{
			`upgrade | update configmaps default/settings | race | after "upgrade", ConfigMap default/settings: data.value is "v1"; undisturbed, "v2"`,
		}},
		"progress that is only in memory": {progressInMemory, []string{
			`upgrade | create configmaps default/settings-v2 | crash | after "upgrade", ConfigMap default/settings-v1 is left over`,
		}},
		"ready before its member exists": {readyTooSoon, []string{
			`start | create configmaps default/settings | failure | after "start", the invariant is broken: configmaps "settings" not found`,
		}},
		"nil after a failed read": {nilAfterFailure, []string{
			`start | get configmaps default/settings | failure | after "start", reconcile panics at gallery_test.go: assignment to entry in nil map`,
		}},
		"counter that counts a retry": {countsTwice, []string{
			`start | update apps/status default/shop | failure | after "start", ConfigMap default/ledger: data.value is "2"; undisturbed, "1"`,
		}},
	})
}

// The bucket stands for something outside the cluster, so it has no owner reference.
func finalizerGoesFirst(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		bucket := configMap("bucket", "")
		if app.DeletionTimestamp == nil {
			if err := ensureFinalizer(ctx, c, app); err != nil {
				return err
			}
			return client.IgnoreAlreadyExists(c.Create(ctx, bucket))
		}
		if buggy {
			if err := dropFinalizer(ctx, c, app); err != nil {
				return err
			}
			return client.IgnoreNotFound(c.Delete(ctx, bucket))
		}
		if err := client.IgnoreNotFound(c.Delete(ctx, bucket)); err != nil {
			return err
		}
		return dropFinalizer(ctx, c, app)
	}, remove)
}

func finalizerComesLate(buggy bool) explore.Scenario {
	if !buggy {
		return finalizerGoesFirst(false)
	}
	return onApp(func(ctx context.Context, c clients, app *App) error {
		bucket := configMap("bucket", "")
		if app.DeletionTimestamp == nil {
			if err := client.IgnoreAlreadyExists(c.Create(ctx, bucket)); err != nil {
				return err
			}
			return ensureFinalizer(ctx, c, app)
		}
		if err := client.IgnoreNotFound(c.Delete(ctx, bucket)); err != nil {
			return err
		}
		return dropFinalizer(ctx, c, app)
	}, remove)
}

func twoWrites(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		err := c.Create(ctx, owned(app, configMap("settings", "")))
		if buggy && apierrors.IsAlreadyExists(err) {
			return nil // All is taken to be there.
		}
		if client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		return client.IgnoreAlreadyExists(c.Create(ctx, owned(app, claim("data"))))
	})
}

func createOnce(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		if app.Status.Phase == "Created" {
			return nil
		}
		err := c.Create(ctx, owned(app, claim("data")))
		if !buggy {
			err = client.IgnoreAlreadyExists(err)
		}
		if err != nil {
			return err
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = "Created" })
	})
}

func generatedTwice(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		reader := c.live
		if buggy {
			reader = c
		}
		var pods corev1.PodList
		if err := reader.List(ctx, &pods, client.MatchingLabels{"app": "shop"}); err != nil || len(pods.Items) >= app.Spec.Size {
			return err
		}
		return c.Create(ctx, generatedPod(app))
	}, grow, remove)
}

func passwordMadeAgain(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		if err := c.Get(ctx, key("db"), &corev1.Secret{}); !apierrors.IsNotFound(err) {
			return err
		}
		fresh := owned(app, secret("db", rand.Text()))
		err := c.Create(ctx, fresh)
		if buggy && apierrors.IsAlreadyExists(err) {
			return c.Update(ctx, fresh)
		}
		return client.IgnoreAlreadyExists(err)
	}, upgrade)
}

// The status lists the volumes that are in use, and any other is deleted.
func volumeDeleted(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		var claims corev1.PersistentVolumeClaimList
		if err := c.List(ctx, &claims); err != nil {
			return err
		}
		if !buggy {
			if err := c.live.Get(ctx, key("shop"), app); err != nil {
				return client.IgnoreNotFound(err)
			}
		}
		for _, volume := range claims.Items {
			if !slices.Contains(app.Status.Members, volume.Name) {
				if err := client.IgnoreNotFound(c.Delete(ctx, &volume)); err != nil {
					return err
				}
			}
		}
		err := setStatus(ctx, c, app, func(s *AppStatus) {
			s.Members = nil
			for i := range app.Spec.Size {
				s.Members = append(s.Members, member(i))
			}
		})
		if err != nil {
			return err
		}
		for _, name := range app.Status.Members {
			if err := client.IgnoreAlreadyExists(c.Create(ctx, owned(app, claim(name)))); err != nil {
				return err
			}
		}
		return nil
	}, shrink)
}

func swallowedError(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		if app.Status.ObservedGeneration == app.Generation {
			return nil
		}
		for i := range app.Spec.Size {
			if err := ensureConfigMap(ctx, c.live, app, member(i), app.Spec.Version); err != nil && !buggy {
				return err
			}
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.ObservedGeneration = app.Generation })
	}, upgrade)
}

func swallowedConflict(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		err := ensureConfigMap(ctx, c, app, "settings", app.Spec.Version)
		if buggy && apierrors.IsConflict(err) {
			return nil
		}
		return err
	}, upgrade)
}

// An upgrade writes the new settings, and must then remove the old.
func progressInMemory(buggy bool) explore.Scenario {
	return onAppWithMemory(func() reconciler {
		var written []string
		return func(ctx context.Context, c clients, app *App) error {
			current := "settings-" + app.Spec.Version
			if !buggy {
				var all corev1.ConfigMapList
				if err := c.List(ctx, &all); err != nil {
					return err
				}
				for _, obj := range all.Items {
					written = append(written, obj.Name)
				}
			}
			written = slices.Compact(append(written, current))
			if err := ensureConfigMap(ctx, c, app, current, ""); err != nil {
				return err
			}
			for _, name := range written {
				if name != current {
					if err := client.IgnoreNotFound(c.Delete(ctx, configMap(name, ""))); err != nil {
						return err
					}
				}
			}
			written = []string{current}
			return nil
		}
	}, upgrade)
}

func readyTooSoon(buggy bool) explore.Scenario {
	s := onApp(func(ctx context.Context, c clients, app *App) error {
		err := ensureConfigMap(ctx, c, app, "settings", app.Spec.Version)
		if err != nil && !buggy {
			return err
		}
		return errors.Join(err, setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = "Ready" }))
	}, upgrade)
	s.Invariant = func(ctx context.Context, admin *rest.Config) error {
		c, app := newClient(admin), &App{}
		if err := c.Get(ctx, key("shop"), app); err != nil || app.Status.Phase != "Ready" {
			return err
		}
		return c.Get(ctx, key("settings"), &corev1.ConfigMap{})
	}
	return s
}

func nilAfterFailure(buggy bool) explore.Scenario {
	return onApp(func(ctx context.Context, c clients, app *App) error {
		settings := &corev1.ConfigMap{}
		err := c.Get(ctx, key("settings"), settings)
		if apierrors.IsNotFound(err) {
			return c.Create(ctx, owned(app, configMap("settings", app.Spec.Version)))
		}
		if err != nil && !buggy {
			return err
		}
		settings.Data["value"] = app.Spec.Version
		return c.Update(ctx, settings)
	}, upgrade)
}

// The ledger counts the versions that were rolled out.
func countsTwice(buggy bool) explore.Scenario {
	s := onApp(func(ctx context.Context, c clients, app *App) error {
		if app.Status.Phase == app.Spec.Version {
			return nil
		}
		ledger := &corev1.ConfigMap{}
		if err := c.live.Get(ctx, key("ledger"), ledger); err != nil {
			return err
		}
		if buggy || ledger.Data["last"] != app.Spec.Version {
			count, _ := strconv.Atoi(ledger.Data["value"])
			ledger.Data = map[string]string{"value": strconv.Itoa(count + 1), "last": app.Spec.Version}
			if err := c.Update(ctx, ledger); err != nil {
				return err
			}
		}
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = app.Spec.Version })
	}, upgrade)
	s.Cluster.Objects = append(s.Cluster.Objects, configMap("ledger", "0"))
	return s
}

func TestATimestampThatNeverRests(t *testing.T) {
	stamping := func(buggy bool, now func() string) explore.Scenario {
		return onApp(func(ctx context.Context, c clients, app *App) error {
			return setStatus(ctx, c, app, func(s *AppStatus) {
				if buggy || s.ObservedGeneration != app.Generation {
					s.Notes["synced"] = now()
				}
				s.ObservedGeneration = app.Generation
			})
		}, upgrade, remove)
	}
	for name, now := range map[string]func() string{
		"seconds":      func() string { return time.Now().Format(time.RFC3339) },
		"nanoseconds":  func() string { return time.Now().Format(time.RFC3339Nano) },
		"Unix seconds": func() string { return strconv.FormatInt(time.Now().Unix(), 10) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := explore.Run(t.Context(), stamping(true, now))
			assert.ErrorContains(t, err, `at "start": the controller never rests`)
			assert.ErrorContains(t, err, "status.notes.synced of App default/shop")
			assert.Empty(t, mustExplore(t, stamping(false, now)))
		})
	}
}
