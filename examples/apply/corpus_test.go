package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/internal/testenv/testfiles"
	"github.com/kconverge/kconverge/internal/testenv/testsize"
	"github.com/kconverge/kconverge/merge"
	"github.com/kconverge/kconverge/reconcile"
)

const corpusObjects = 453

var (
	corpusNamespaces = map[string]string{"argo-cd": "argocd", "keda": "keda"}
	immutableJobs    = []string{"ingress-nginx-admission-create", "ingress-nginx-admission-patch"}
)

func TestCorpus(t *testing.T) {
	testsize.SkipUnderRace(t)
	paths := testfiles.Corpus(t)
	for _, strategy := range []annotations.Strategy{annotations.SSA, annotations.Merge, annotations.Replace} {
		t.Run(string(strategy), func(t *testing.T) {
			t.Parallel()
			cfg := testenv.Start(t).Config()
			onServer(t, cfg).one("{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}")
			total, free := 0, new(int)
			for project, files := range releases(paths) {
				c := corpusRun{onServer(t, cfg), cfg, strategy, cmp.Or(corpusNamespaces[project], "default"), free}
				for i, file := range files {
					total += c.installAndRepeat(file, project == "ingress-nginx" && i > 0)
				}
			}
			assert.Equal(t, corpusObjects, total)
			t.Logf("after a restart, %d of %d objects need no request", *free, total)
			assert.GreaterOrEqual(t, *free*10, total*9)
		})
	}
}

// releases yields each project's files, oldest first. The paths are sorted.
func releases(paths []string) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for len(paths) > 0 {
			dir := filepath.Dir(paths[0])
			files := slices.DeleteFunc(slices.Clone(paths), func(path string) bool { return filepath.Dir(path) != dir })
			slices.SortFunc(files, func(a, b string) int { return slices.Compare(release(a), release(b)) })
			if paths = paths[len(files):]; !yield(filepath.Base(dir), files) {
				return
			}
		}
	}
}

func release(path string) []uint {
	return version.MustParseGeneric(strings.TrimSuffix(filepath.Base(path), ".yaml")).Components()
}

type corpusRun struct {
	program
	cfg       *rest.Config
	strategy  annotations.Strategy
	namespace string
	// free counts the objects that cost no request after a restart.
	free *int
}

// installAndRepeat returns the number of objects in the file.
func (c corpusRun) installAndRepeat(file string, changesJobs bool) int {
	lines := c.apply(file, false)
	var failed []string
	for _, l := range lines {
		switch {
		case l.Error == "":
			assert.Equal(c.t, c.strategy, l.Strategy, "%s: %#v", file, l)
		case changesJobs && l.Kind == "Job":
			failed = append(failed, l.Name)
			assert.Contains(c.t, l.Error, "recreate")
		default:
			c.t.Errorf("%s: %s", file, l.Error)
		}
	}
	if changesJobs {
		assert.Equal(c.t, immutableJobs, failed)
	}
	c.repeat(file, lines, false)
	if changesJobs {
		c.recreateJobs(file, lines)
	}
	*c.free += c.freeAfterRestart(file)
	return len(lines)
}

func (c corpusRun) repeat(file string, first []line, recreate bool) {
	// The times in managedFields count seconds, so a needless write shows only after one has passed.
	time.Sleep(1100 * time.Millisecond)
	c.awaitServersOwnWrites(first)
	before := c.live(first)
	for i, l := range c.apply(file, recreate) {
		assert.Equal(c.t, first[i].Error, l.Error)
		if l.Error == "" {
			assert.Equal(c.t, reconcile.Unchanged, l.Action, "%s: %#v", file, l)
		}
	}
	for i, after := range c.live(first) {
		assert.Equal(c.t, before[i].ResourceVersion, after.ResourceVersion, "%s: %s %s", file, first[i].Kind, after.Name)
	}
}

// awaitServersOwnWrites returns once the server's controllers have written the status of each new CRD
// and APIService, which moves its resourceVersion.
func (c corpusRun) awaitServersOwnWrites(lines []line) {
	client := dynamic.NewForConfigOrDie(c.cfg)
	for _, l := range lines {
		// condition is as fmt prints it, with its keys in order.
		var resource, condition string
		switch l.Kind {
		case "CustomResourceDefinition":
			resource, condition = "customresourcedefinitions", `status:True type:Established`
		case "APIService":
			resource, condition = "apiservices", `type:Available`
		default:
			continue
		}
		endpoint := client.Resource(schema.FromAPIVersionAndKind(l.APIVersion, l.Kind).GroupVersion().WithResource(resource))
		err := wait.PollUntilContextTimeout(c.t.Context(), 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			live, err := endpoint.Get(ctx, l.Name, metav1.GetOptions{})
			return err == nil && strings.Contains(fmt.Sprint(live.Object["status"]), condition), err
		})
		require.NoError(c.t, err, l.Name)
	}
}

func (c corpusRun) recreateJobs(file string, first []line) {
	before := c.live(first)
	lines := c.apply(file, true)
	for i, after := range c.live(lines) {
		isJob := lines[i].Kind == "Job"
		assert.Empty(c.t, lines[i].Error)
		assert.Equal(c.t, isJob, lines[i].Action == reconcile.Recreated, "%#v", lines[i])
		assert.Equal(c.t, isJob, after.UID != before[i].UID, "%#v", lines[i])
	}
	c.repeat(file, lines, true)
}

// apply runs the program on a file, with the annotations that the strategy and recreate call for.
func (c corpusRun) apply(file string, recreate bool) []line {
	args := []string{"-n", c.namespace, "--disable-ssa=" + strconv.FormatBool(c.strategy == annotations.Merge)}
	if c.strategy != annotations.Replace && !recreate {
		return c.lines("", append(args, "-f", file)...)
	}
	return c.lines(c.annotated(file, recreate), args...)
}

func (c corpusRun) annotated(file string, recreate bool) string {
	objects, err := readInputs([]string{file}, nil)
	require.NoError(c.t, err)
	var input strings.Builder
	for _, obj := range objects {
		if c.strategy == annotations.Replace {
			c.annotate(obj.Object, annotations.KeyReplace)
		}
		if recreate && obj.GetKind() == "Job" {
			c.annotate(obj.Object, annotations.KeyRecreate)
		}
		require.NoError(c.t, json.NewEncoder(&input).Encode(obj.Object))
	}
	return input.String()
}

func (c corpusRun) annotate(obj map[string]any, key string) {
	path, err := merge.ParsePath(`metadata.annotations["` + annotations.DefaultPrefix + "/" + key + `"]`)
	require.NoError(c.t, err)
	require.NoError(c.t, path.Set(obj, "true"))
}

// live asks the server, not the library, for the objects' metadata.
func (c corpusRun) live(lines []line) []*metav1.PartialObjectMetadata {
	get, objects := c.getter(), make([]*metav1.PartialObjectMetadata, len(lines))
	for i, l := range lines {
		var err error
		objects[i], err = get(l)
		require.NoError(c.t, err)
	}
	return objects
}

func (c corpusRun) getter() func(line) (*metav1.PartialObjectMetadata, error) {
	client := metadata.NewForConfigOrDie(c.cfg)
	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(discovery.NewDiscoveryClientForConfigOrDie(c.cfg)))
	return func(l line) (*metav1.PartialObjectMetadata, error) {
		kind := schema.FromAPIVersionAndKind(l.APIVersion, l.Kind)
		mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
		require.NoError(c.t, err)
		return client.Resource(mapping.Resource).Namespace(l.Namespace).Get(c.t.Context(), l.Name, metav1.GetOptions{})
	}
}
