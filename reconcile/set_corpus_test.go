package reconcile_test

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
	"github.com/kconverge/kconverge/reconcile/manifest"
)

// The corpus is public install manifests: a directory for each project, and in it a file for each
// release. It is other people's work, so it lies beside the repository.
const setCorpusDir = "../../shared/corpus"

// setCorpusNamespaces are where projects expect to be installed. Argo CD's manifests do not create theirs.
var setCorpusNamespaces = map[string]string{"argo-cd": "argocd", "keda": "keda", "kube-prometheus": "monitoring"}

func TestSetOfEachProjectInTheCorpus(t *testing.T) {
	projects, _ := os.ReadDir(setCorpusDir)
	if len(projects) == 0 {
		t.Skip("no corpus at " + setCorpusDir)
	}
	for _, project := range projects {
		if project.IsDir() {
			t.Run(project.Name(), func(t *testing.T) { installProjectAsSet(t, project.Name()) })
		}
	}
}

func installProjectAsSet(t *testing.T, project string) {
	s := &setSite{cluster: connect(t, testenv.Start(t).Config())}
	s.ns = cmp.Or(setCorpusNamespaces[project], "default")
	// No pod runs here, so no workload becomes ready.
	empty := reconcile.Set{Name: project, Namespace: s.ns, Prune: reconcile.PruneWhenApplied}
	a, releases := s.applier(reconcile.Options{}), readProjectReleases(t, project)

	for _, objects := range releases {
		for _, m := range a.applySet(setWith(empty, objects...), reconcile.WithDryRun()).Members {
			require.Equal(t, reconcile.Created, m.Action, m)
		}
	}
	require.Empty(t, a.writes())
	if project == "argo-cd" {
		s.create(s.named(s.ns, "Namespace", nil), "user")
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
		for _, process := range []*applier{a, s.applier(reconcile.Options{})} {
			process.requests()
			process.applySet(set)
			require.Empty(t, process.writes())
		}
	}

	require.Len(t, a.deleteSet(empty, reconcile.WithDryRun()).Removed, len(installed))
	require.Empty(t, a.writes())
	untilSetIsDone(t, func() reconcile.SetResult { return a.deleteSet(empty) })
	s.requireOnlyDataIsLeft(installed)
	require.Empty(t, s.inventories())
}

// readProjectReleases returns the objects of each release, oldest first.
func readProjectReleases(t *testing.T, project string) (releases [][]*unstructured.Unstructured) {
	dir := filepath.Join(setCorpusDir, project)
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	numbers := func(file string) []uint {
		return version.MustParseGeneric(strings.TrimSuffix(filepath.Base(file), ".yaml")).Components()
	}
	slices.SortFunc(files, func(a, b string) int { return slices.Compare(numbers(a), numbers(b)) })
	for _, file := range files {
		objects, err := manifest.ReadFS(os.DirFS(dir), filepath.Base(file))
		require.NoError(t, err)
		for i, u := range objects {
			// A new release changes its Jobs, which no update may do.
			if u.GetKind() == "Job" {
				objects[i] = annotated(u, "recreate", "true")
			}
		}
		releases = append(releases, objects)
	}
	return releases
}

// applyWithoutWaitingForWorkloads calls ApplySet until all is applied and pruned.
func applyWithoutWaitingForWorkloads(t *testing.T, a *applier, set reconcile.Set) (members, removed []reconcile.Ref) {
	result := untilSetIsDone(t, func() reconcile.SetResult {
		result := a.applySet(set)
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
	s.t.Helper()
	for _, ref := range former {
		if slices.Contains(words("CustomResourceDefinition", "Namespace", "PersistentVolumeClaim", "PersistentVolume"), ref.Kind) {
			s.requireReleased(objectNamedBy(ref))
		} else {
			s.requireAbsent(objectNamedBy(ref))
		}
	}
}

func objectNamedBy(ref reconcile.Ref) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object{
		"apiVersion": ref.APIVersion, "kind": ref.Kind, "metadata": object{"namespace": ref.Namespace, "name": ref.Name},
	}}
}
