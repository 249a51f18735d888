package sets

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kconverge/kconverge/internal/e2e"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/internal/testenv/testfiles"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

// setCorpusNamespaces are where projects expect to be installed. Argo CD's manifests do not create theirs.
var setCorpusNamespaces = map[string]string{"argo-cd": "argocd", "keda": "keda", "kube-prometheus": "monitoring"}

func TestSetOfEachProjectInTheCorpus(t *testing.T) {
	testsize.SkipUnderRace(t)
	t.Parallel()
	filesOf := map[string][]string{}
	for _, file := range testfiles.Corpus(t) {
		project := filepath.Base(filepath.Dir(file))
		filesOf[project] = append(filesOf[project], file)
	}
	// The projects leave their CRDs and Namespaces behind, so they keep off the shared server.
	server := testenv.Start(t)
	for _, project := range slices.Sorted(maps.Keys(filesOf)) {
		t.Run(project, func(t *testing.T) {
			installProjectAsSet(t, e2e.Connect(t, server.Config()), project, readReleases(t, filesOf[project]))
		})
	}
}

func installProjectAsSet(t *testing.T, c *e2e.Cluster, project string, releases [][]*unstructured.Unstructured) {
	s := &setSite{Cluster: c}
	s.Namespace = cmp.Or(setCorpusNamespaces[project], "default")
	// No pod runs here, so no workload becomes ready.
	empty := reconcile.Set{Name: project, Namespace: s.Namespace, Prune: reconcile.PruneWhenApplied}
	a := s.Applier(reconcile.Options{})

	for _, objects := range releases {
		for _, m := range a.MustApplySet(setWith(empty, objects...), reconcile.WithDryRun()).Members {
			require.Equal(t, reconcile.Created, m.Action, m)
		}
	}
	require.Empty(t, a.Writes())
	if project == "argo-cd" {
		s.Create(s.Named(s.Namespace, "Namespace", nil), "user")
	}

	// Releases seldom drop an object, so it takes a rollback to prune some.
	var installed []reconcile.Ref
	for _, objects := range append(releases, releases[0]) {
		set := setWith(empty, objects...)
		current, removed := applyWithoutWaitingForWorkloads(t, a, set)
		dropped := slices.DeleteFunc(installed, func(old reconcile.Ref) bool {
			return slices.ContainsFunc(current, func(ref reconcile.Ref) bool { return ref.String() == old.String() })
		})
		require.ElementsMatch(t, dropped, removed)
		s.requireOnlyDataIsLeft(dropped)
		require.Len(t, s.listed(), len(objects))
		for _, ref := range current {
			s.requireMarked(objectNamedBy(ref))
		}
		t.Logf("%d members, %d removed", len(current), len(removed))
		installed = current

		// The times in managedFields count seconds, so a needless write shows only after one has passed.
		time.Sleep(1100 * time.Millisecond)
		for _, process := range []*e2e.Applier{a, s.Applier(reconcile.Options{})} {
			process.Requests()
			process.MustApplySet(set)
			require.Empty(t, process.Writes())
		}
	}

	require.Len(t, a.MustDeleteSet(empty, reconcile.WithDryRun()).Removed, len(installed))
	require.Empty(t, a.Writes())
	e2e.UntilSetIsDone(t, func() reconcile.SetResult { return a.MustDeleteSet(empty) })
	s.requireOnlyDataIsLeft(installed)
	require.Empty(t, s.inventories())
}

// readReleases returns the objects of each of a project's releases, oldest first.
func readReleases(t *testing.T, files []string) (releases [][]*unstructured.Unstructured) {
	numbers := func(file string) []uint {
		return version.MustParseGeneric(strings.TrimSuffix(filepath.Base(file), ".yaml")).Components()
	}
	slices.SortFunc(files, func(a, b string) int { return slices.Compare(numbers(a), numbers(b)) })
	for _, file := range files {
		objects, err := manifest.ReadFS(os.DirFS(filepath.Dir(file)), filepath.Base(file))
		require.NoError(t, err)
		for i, u := range objects {
			// A new release changes its Jobs, which no update may do.
			if u.GetKind() == "Job" {
				objects[i] = e2e.Annotated(u, "recreate", "true")
			}
		}
		releases = append(releases, objects)
	}
	return releases
}

// applyWithoutWaitingForWorkloads calls ApplySet until all is applied and pruned.
func applyWithoutWaitingForWorkloads(t *testing.T, a *e2e.Applier, set reconcile.Set) (members, removed []reconcile.Ref) {
	result := e2e.UntilSetIsDone(t, func() reconcile.SetResult {
		result := a.MustApplySet(set)
		result.Done = !slices.ContainsFunc(result.Members, func(m reconcile.MemberResult) bool { return m.Action == "" || m.Action == reconcile.Deleted })
		for _, m := range result.Removed {
			if m.State == reconcile.StateGone || m.State == reconcile.StateReleased {
				removed = append(removed, m.Ref)
			} else {
				result.Done = false
			}
		}
		return result
	})
	for _, m := range result.Members {
		members = append(members, m.Ref)
	}
	return members, removed
}

func (s *setSite) requireOnlyDataIsLeft(former []reconcile.Ref) {
	s.T.Helper()
	for _, ref := range former {
		if slices.Contains(e2e.Words("CustomResourceDefinition", "Namespace", "PersistentVolumeClaim", "PersistentVolume"), ref.Kind) {
			s.requireReleased(objectNamedBy(ref))
		} else {
			s.requireAbsent(objectNamedBy(ref))
		}
	}
}

func objectNamedBy(ref reconcile.Ref) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: e2e.Object{
		"apiVersion": ref.APIVersion, "kind": ref.Kind, "metadata": e2e.Object{"namespace": ref.Namespace, "name": ref.Name},
	}}
}
