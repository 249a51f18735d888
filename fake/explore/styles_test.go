package explore_test

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilrand "k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1apply "k8s.io/client-go/applyconfigurations/core/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/kconverge/kconverge/fake/explore"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
)

// Each of these is correct, and stores something that differs from run to run or after a fault.
func TestCorrectReconcilersHaveNoFinding(t *testing.T) {
	scenarios := map[string]explore.Scenario{
		"conditions that report each error":        onApp(reportsErrors, upgrade, remove),
		"what the server allocates and counts":     onApp(copiesServerValues, upgrade),
		"a password, its hash and its copies":      onApp(derivesFromPassword, upgrade, remove),
		"names that are random, or hashes":         onApp(makesUpNames, upgrade, remove),
		"a random choice among few":                onApp(picksAZone, upgrade),
		"a value in map order":                     onApp(joinsInMapOrder, upgrade),
		"times in many forms":                      onApp(storesTimes, upgrade),
		"a nonce in each write":                    onApp(writesNonces, upgrade),
		"annotations that are copied and hashed":   onApp(copiesAnnotations, upgrade),
		"concurrent writes, listed as they end":    onApp(writesConcurrently, grow, remove),
		"one write in a pass, in map order":        onApp(writesInMapOrder, upgrade),
		"a history of two revisions":               onApp(keepsHistory, upgrade, upgradeAgain),
		"a Job that is made again":                 onApp(recreatesJob, upgrade, remove),
		"a password that each upgrade rotates":     onApp(rotatesPassword, upgrade),
		"pods by generated name, and a namespace":  onApp(scalesPods, grow, shrink, remove),
		"a conflict that is left to the next pass": onApp(leavesConflictToNextPass, upgrade),
		"a step that needs a member":               onApp(reportsErrors, deleteDeployment, upgrade),
		"a step that finishes what it finds":       onApp(waitsForApprovals, approveAll),
		"a rare choice that names an object":       onApp(choosesALeader),
		"a lock that each pass takes":              onApp(takesALock, upgrade),
		"a Lease that names the process":           onAppWithMemory(holdsALease),
		"a wait for the cache":                     onApp(waitsForItsCache),
		"variables in the order of their success":  onApp(appendsVariables),
		"a clientset, protobuf and Events":         withClientset(),
		"the dynamic client and discovery":         withDynamicClient(),
	}
	for i, name := range slices.Sorted(maps.Keys(scenarios)) {
		t.Run(name, func(t *testing.T) {
			if i%testsize.Of(4, 1) != 0 {
				t.Skip("this run takes a sample; hack/test.sh without -race runs all")
			}
			assert.Empty(t, mustExplore(t, scenarios[name]))
		})
	}
}

func hash(value any) string { return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, value))) }

var deleteDeployment = step("delete the Deployment", func(ctx context.Context, c client.Client) error {
	return c.Delete(ctx, &appsv1.Deployment{ObjectMeta: named("shop")})
})

func reportsErrors(ctx context.Context, c clients, app *App) error {
	web, err := ensureDeployment(ctx, c, app, nil)
	return errors.Join(err, setStatus(ctx, c, app, func(s *AppStatus) {
		ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionFalse, Reason: "Failed", ObservedGeneration: app.Generation}
		if err != nil {
			ready.Message = err.Error()
		} else {
			meta.SetStatusCondition(&s.Conditions, metav1.Condition{Type: "Deployed", Status: metav1.ConditionTrue, Reason: "Created"})
			ready.Status = metav1.ConditionTrue
			ready.Reason = "Deployed"
			ready.Message = "deployed as " + hash(web.UID)
		}
		meta.SetStatusCondition(&s.Conditions, ready)
	}))
}

func leavesConflictToNextPass(ctx context.Context, c clients, app *App) error {
	err := setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = app.Spec.Version })
	if apierrors.IsConflict(err) {
		return c.live.Get(ctx, key("shop"), app)
	}
	return err
}

func copiesServerValues(ctx context.Context, c clients, app *App) error {
	if err := ensureConfigMap(ctx, c, app, "settings", app.Spec.Version+string(app.UID)); err != nil {
		return err
	}
	settings := &corev1.ConfigMap{}
	if err := c.Get(ctx, key("settings"), settings); err != nil {
		return err
	}
	web, err := ensureDeployment(ctx, c, app, map[string]string{"settings": settings.ResourceVersion})
	if err != nil {
		return err
	}
	service := owned(app, &corev1.Service{ObjectMeta: named("shop"), Spec: corev1.ServiceSpec{
		Type: corev1.ServiceTypeNodePort, Ports: []corev1.ServicePort{{Port: 80}},
	}})
	if err = c.Get(ctx, key("shop"), service); apierrors.IsNotFound(err) {
		err = c.Create(ctx, service)
	}
	if err != nil {
		return err
	}
	return setStatus(ctx, c, app, func(s *AppStatus) {
		s.Notes["url"] = fmt.Sprintf("http://%s:%d/", service.Spec.ClusterIP, service.Spec.Ports[0].NodePort)
		s.Notes["deploymentGeneration"] = fmt.Sprint(web.Generation)
		s.Notes["service"] = hash(service.ResourceVersion)
	})
}

func ensurePassword(ctx context.Context, c client.Client, app *App) (string, error) {
	stored := &corev1.Secret{}
	err := c.Get(ctx, key("db"), stored)
	if apierrors.IsNotFound(err) {
		random := make([]byte, 10+mathrand.IntN(10))
		_, _ = rand.Read(random)
		stored = owned(app, secret("db", base64.StdEncoding.EncodeToString(random)))
		err = c.Create(ctx, stored)
	}
	return string(stored.Data["password"]), err
}

func derivesFromPassword(ctx context.Context, c clients, app *App) error {
	password, err := ensurePassword(ctx, c, app)
	if err != nil {
		return errors.Join(err, setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = "waiting for the password" }))
	}
	if err := ensureConfigMap(ctx, c, app, "url", "db://shop:"+password+"@db/"+app.Spec.Version); err != nil {
		return err
	}
	if _, err := ensureDeployment(ctx, c, app, map[string]string{"checksum": hash(password + app.Spec.Version)}); err != nil {
		return err
	}
	return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = hash(password) })
}

func makesUpNames(ctx context.Context, c clients, app *App) error {
	if app.Status.Phase == "" {
		return setStatus(ctx, c, app, func(s *AppStatus) {
			s.Phase = utilrand.String(6)
			s.Notes[rand.Text()] = "a random key"
			s.Members = []string{rand.Text(), "fixed", rand.Text()}
		})
	}
	return errors.Join(
		ensureConfigMap(ctx, c, app, "shop-"+app.Status.Phase, app.Spec.Version),
		ensureConfigMap(ctx, c, app, app.Status.Phase+"-first", "1"),
		ensureConfigMap(ctx, c, app, hash(app.UID)+"-second", "2"),
		ensureConfigMap(ctx, c, app, "of-"+string(app.UID), "3"),
	)
}

func picksAZone(ctx context.Context, c clients, app *App) error {
	if app.Status.Phase == "" {
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = fmt.Sprint("zone-", mathrand.IntN(4)) })
	}
	return ensureConfigMap(ctx, c, app, "settings", app.Status.Phase+" "+app.Spec.Version)
}

func joinsInMapOrder(ctx context.Context, c clients, app *App) error {
	peers := strings.Join(slices.Collect(maps.Keys(map[string]bool{"a": true, "b": true, "c": true, "d": true})), ",")
	return client.IgnoreAlreadyExists(c.Create(ctx, owned(app, configMap("peers", peers))))
}

func storesTimes(ctx context.Context, c clients, app *App) error {
	if app.Status.ObservedGeneration != app.Generation {
		return setStatus(ctx, c, app, func(s *AppStatus) {
			now := time.Now()
			s.ObservedGeneration = app.Generation
			s.Count = now.UnixMilli()
			s.Notes["expires"] = now.AddDate(0, 3, 0).Format(time.RFC3339)
			s.Notes["words"] = now.Format(time.UnixDate)
			s.Notes["go"] = now.String()
			s.Notes["hash"] = hash(now.Unix())
		})
	}
	return ensureConfigMap(ctx, c, app, "backup-"+app.CreationTimestamp.Format("20060102-150405"), app.CreationTimestamp.String())
}

func writesNonces(ctx context.Context, c clients, app *App) error {
	err := ensureConfigMap(ctx, c, app, "settings", app.Spec.Version)
	return errors.Join(err, setStatus(ctx, c, app, func(s *AppStatus) {
		if phase := fmt.Sprint(app.Spec.Version, err); phase != s.Phase {
			s.Phase = phase
			s.Notes["pass"] = rand.Text()
		}
	}))
}

func copiesAnnotations(ctx context.Context, c clients, app *App) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if err := c.live.Get(ctx, key("shop"), app); err != nil {
			return err
		}
		return ensureFinalizer(ctx, c, app)
	})
	if err != nil {
		return err
	}
	if _, err := ensureDeployment(ctx, c, app, app.Annotations); err != nil {
		return err
	}
	return ensureConfigMap(ctx, c, app, "settings", hash(app.Annotations))
}

func writesConcurrently(ctx context.Context, c clients, app *App) error {
	results := make(chan error, app.Spec.Size)
	var mu sync.Mutex
	done := slices.Clone(app.Status.Members)
	for i := range app.Spec.Size {
		go func() {
			err := ensureConfigMap(ctx, c, app, member(i), app.Spec.Version)
			mu.Lock()
			defer mu.Unlock()
			if err == nil && !slices.Contains(done, member(i)) {
				done = append(done, member(i))
			}
			results <- err
		}()
	}
	var err error
	for range app.Spec.Size {
		err = errors.Join(err, <-results)
	}
	return errors.Join(err, setStatus(ctx, c, app, func(s *AppStatus) { s.Members = done }))
}

func writesInMapOrder(ctx context.Context, c clients, app *App) error {
	for name := range map[string]bool{"a": true, "b": true, "c": true} {
		stored := &corev1.ConfigMap{}
		if err := c.Get(ctx, key(name), stored); client.IgnoreNotFound(err) != nil {
			return err
		}
		if stored.Data["value"] != app.Spec.Version {
			return ensureConfigMap(ctx, c, app, name, app.Spec.Version)
		}
	}
	return nil
}

func keepsHistory(ctx context.Context, c clients, app *App) error {
	if err := ensureConfigMap(ctx, c, app, "revision-"+hash(app.Spec.Version), app.Spec.Version); err != nil {
		return err
	}
	var revisions corev1.ConfigMapList
	if err := c.List(ctx, &revisions); err != nil || len(revisions.Items) <= 2 {
		return err
	}
	oldest := slices.MinFunc(revisions.Items, func(a, b corev1.ConfigMap) int { return strings.Compare(a.Data["value"], b.Data["value"]) })
	return client.IgnoreNotFound(c.Delete(ctx, &oldest))
}

func recreatesJob(ctx context.Context, c clients, app *App) error {
	return ensureJob(ctx, c, app, true)
}

func ensureJob(ctx context.Context, c clients, app *App, withPrecondition bool) error {
	job := &batchv1.Job{}
	err := c.Get(ctx, key("migrate"), job)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	if err == nil && job.Spec.Template.Spec.Containers[0].Image == "shop:"+app.Spec.Version {
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Notes["job"] = string(job.UID) })
	}
	if err == nil {
		options := []client.DeleteOption{client.PropagationPolicy(metav1.DeletePropagationForeground)}
		if withPrecondition {
			options = append(options, client.Preconditions{UID: &job.UID})
		}
		if err := c.Delete(ctx, job, options...); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	job = owned(app, &batchv1.Job{ObjectMeta: named("migrate"), Spec: batchv1.JobSpec{Template: template(app.Spec.Version)}})
	job.Spec.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	return c.Create(ctx, job)
}

func rotatesPassword(ctx context.Context, c clients, app *App) error {
	stored := owned(app, secret("db", rand.Text()))
	if err := c.Get(ctx, key("db"), stored); apierrors.IsNotFound(err) {
		stored.Data["version"] = []byte(app.Spec.Version)
		return c.Create(ctx, stored)
	} else if err != nil || string(stored.Data["version"]) == app.Spec.Version {
		return err
	}
	stored.Data = map[string][]byte{"password": []byte(rand.Text()), "previous": stored.Data["password"], "version": []byte(app.Spec.Version)}
	return c.Update(ctx, stored)
}

func scalesPods(ctx context.Context, c clients, app *App) error {
	home := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "home-" + hash(app.UID)}}
	if app.DeletionTimestamp != nil {
		if err := client.IgnoreNotFound(c.Delete(ctx, home)); err != nil {
			return err
		}
		return dropFinalizer(ctx, c, app)
	}
	if err := ensureFinalizer(ctx, c, app); err != nil {
		return err
	}
	if err := client.IgnoreAlreadyExists(c.Create(ctx, home)); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := c.live.List(ctx, &pods, client.InNamespace(home.Name)); err != nil {
		return err
	}
	switch {
	case len(pods.Items) < app.Spec.Size:
		pod := generatedPod(app)
		pod.Namespace = home.Name
		pod.OwnerReferences = nil
		return c.Create(ctx, pod)
	case len(pods.Items) > app.Spec.Size:
		return c.Delete(ctx, &pods.Items[0])
	}
	return setStatus(ctx, c, app, func(s *AppStatus) {
		s.Members = nil
		clear(s.Notes)
		for _, pod := range pods.Items {
			s.Members = append(s.Members, pod.Name)
			s.Notes[pod.Name] = string(pod.UID)
		}
	})
}

var approveAll = step("approve", func(ctx context.Context, c client.Client) error {
	var requests corev1.ConfigMapList
	err := c.List(ctx, &requests)
	for _, request := range requests.Items {
		request.Data["value"] = "approved"
		err = errors.Join(err, c.Update(ctx, &request))
	}
	return err
})

func waitsForApprovals(ctx context.Context, c clients, app *App) error {
	for i := range app.Spec.Size {
		if slices.Contains(app.Status.Members, member(i)) {
			if err := client.IgnoreNotFound(c.Delete(ctx, configMap(member(i), ""))); err != nil {
				return err
			}
			continue
		}
		request := owned(app, configMap(member(i), "pending"))
		err := c.live.Get(ctx, key(member(i)), request)
		if apierrors.IsNotFound(err) && app.Status.Phase == "" {
			err = c.Create(ctx, request)
		} else if request.Data["value"] == "approved" {
			return setStatus(ctx, c, app, func(s *AppStatus) { s.Members = append(s.Members, member(i)) })
		}
		if client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = "Requested" })
}

// withClientset mirrors the ConfigMap "source" into a Secret for each version.
func withClientset() explore.Scenario {
	s := onApp(nil, step("edit", func(ctx context.Context, c client.Client) error { return c.Update(ctx, configMap("source", "two")) }))
	s.Cluster.Objects = append(s.Cluster.Objects, configMap("source", "one"))
	s.Start = func(live, cached *rest.Config) (func(context.Context) error, error) {
		live.ContentType = runtime.ContentTypeProtobuf
		writer, reader := kubernetes.NewForConfigOrDie(live).CoreV1(), kubernetes.NewForConfigOrDie(cached).CoreV1()
		return func(ctx context.Context) error {
			source, err := reader.ConfigMaps("default").Get(ctx, "source", metav1.GetOptions{})
			if err != nil {
				return err
			}
			value := source.Data["value"]
			mirror := secret("mirror-"+value, value)
			mirror.Labels = map[string]string{"mirror": value}
			_, err = writer.Secrets("default").Create(ctx, mirror, metav1.CreateOptions{})
			_, _ = writer.Events("default").Create(ctx, &corev1.Event{
				ObjectMeta:     metav1.ObjectMeta{GenerateName: "source-"},
				InvolvedObject: corev1.ObjectReference{Namespace: "default", Name: "source"}, Message: fmt.Sprint(err),
			}, metav1.CreateOptions{})
			if client.IgnoreAlreadyExists(err) != nil {
				return err
			}
			index := corev1apply.ConfigMap("index", "default").WithData(source.Data)
			if _, err := writer.ConfigMaps("default").Apply(ctx, index, metav1.ApplyOptions{FieldManager: "mirror"}); err != nil {
				return err
			}
			return writer.Secrets("default").DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: "mirror,mirror!=" + value})
		}, nil
	}
	return s
}

// withDynamicClient sends requests in Start, and gives up there if one fails.
func withDynamicClient() explore.Scenario {
	s := onApp(nil, upgrade)
	s.Start = func(live, cached *rest.Config) (func(context.Context) error, error) {
		clientset := kubernetes.NewForConfigOrDie(live)
		if _, err := clientset.Discovery().ServerResourcesForGroupVersion(appVersion.String()); err != nil {
			return nil, err
		}
		_, err := clientset.CoreV1().ConfigMaps("default").Create(context.Background(), configMap("identity", rand.Text()), metav1.CreateOptions{})
		apps := dynamic.NewForConfigOrDie(cached).Resource(appVersion.WithResource("apps")).Namespace("default")
		return func(ctx context.Context) error {
			list, err := apps.List(ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			app := &list.Items[0]
			if err := unstructured.SetNestedField(app.Object, app.GetGeneration(), "status", "observedGeneration"); err != nil {
				return err
			}
			_, err = apps.UpdateStatus(ctx, app, metav1.UpdateOptions{})
			return err
		}, client.IgnoreAlreadyExists(err)
	}
	return s
}

func choosesALeader(ctx context.Context, c clients, app *App) error {
	if app.Status.Phase == "" {
		return setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = member(min(mathrand.IntN(30), 1)) })
	}
	return ensureConfigMap(ctx, c, app, "leader-"+app.Status.Phase, "")
}

func takesALock(ctx context.Context, c clients, app *App) error {
	lock := &coordinationv1.Lease{ObjectMeta: named("lock")}
	if app.Status.Phase != app.Spec.Version {
		if err := c.Create(ctx, lock); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		if err := setStatus(ctx, c, app, func(s *AppStatus) { s.Phase = app.Spec.Version }); err != nil {
			return err
		}
	}
	return client.IgnoreNotFound(c.Delete(ctx, lock))
}

func holdsALease() reconciler {
	process := rand.Text()
	return func(ctx context.Context, c clients, _ *App) error {
		lease := &coordinationv1.Lease{ObjectMeta: named("shard")}
		_, err := controllerutil.CreateOrUpdate(ctx, c, lease, func() error {
			lease.Spec.HolderIdentity = &process
			return nil
		})
		return err
	}
}

func waitsForItsCache(ctx context.Context, c clients, app *App) error {
	var pods corev1.PodList
	if err := c.List(ctx, &pods); err != nil || len(pods.Items) > 0 {
		return err
	}
	pod := generatedPod(app)
	if err := c.Create(ctx, pod); err != nil {
		return err
	}
	return wait.PollUntilContextCancel(ctx, time.Millisecond, true, func(ctx context.Context) (bool, error) {
		return c.Get(ctx, key(pod.Name), pod) == nil, nil
	})
}

// appendsVariables rolls the Deployment once more after a failure, and ends with another order.
func appendsVariables(ctx context.Context, c clients, app *App) error {
	pods := template(app.Spec.Version)
	web := &appsv1.Deployment{ObjectMeta: named("shop"), Spec: appsv1.DeploymentSpec{Template: pods, Selector: &metav1.LabelSelector{MatchLabels: pods.Labels}}}
	var errs []error
	for _, name := range []string{"A", "B"} {
		live := web.DeepCopy()
		_, err := controllerutil.CreateOrUpdate(ctx, c.live, live, func() error {
			if env := &live.Spec.Template.Spec.Containers[0].Env; !slices.Contains(*env, corev1.EnvVar{Name: name}) {
				*env = append(*env, corev1.EnvVar{Name: name})
			}
			return nil
		})
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
