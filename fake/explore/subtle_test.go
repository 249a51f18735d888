package explore_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/rest"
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
