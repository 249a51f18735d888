package main

import (
	"cmp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/internal/testenv/testfiles"
	"github.com/kconverge/kconverge/reconcile"
)

// TestCorpusAsSets takes each project through all its releases as one set. No pod runs, so it prunes
// without waiting for readiness.
func TestCorpusAsSets(t *testing.T) {
	paths := testfiles.Corpus(t)
	cfg := testenv.Start(t).Config()
	onServer(t, cfg).one("{apiVersion: v1, kind: Namespace, metadata: {name: argocd}}")
	for project, files := range releases(paths) {
		t.Run(project, func(t *testing.T) {
			c := corpusRun{program: onServer(t, cfg), cfg: cfg, strategy: annotations.SSA}
			args := []string{"--set", project, "-n", cmp.Or(corpusNamespaces[project], "default"), "--prune", "when-applied"}
			var installed []line
			for i, file := range files {
				input := c.annotated(file, true)
				if i == 0 {
					requireNoError(t, c.lines(input, append(args, "--plan")...))
				}
				lines := c.lines(input, args...)
				requireNoError(t, lines)
				// Former members come last.
				members := slices.DeleteFunc(slices.Clone(lines), isRemoved)
				removed := lines[len(members):]
				dropped := slices.DeleteFunc(names(installed), func(name string) bool { return slices.Contains(names(members), name) })
				assert.ElementsMatch(t, dropped, names(removed), file)

				for _, l := range c.lines(input, args...) {
					assert.Equal(t, reconcile.Unchanged, l.Action, "%s: %#v", file, l)
				}
				installed = members
			}

			lines := c.lines("", append(args, "--delete", "--wait", "2m")...)
			assert.ElementsMatch(t, names(installed), names(lines))
			get := c.getter()
			for _, l := range lines {
				_, err := get(l)
				holdsData := slices.Contains([]string{"Namespace", "CustomResourceDefinition", "PersistentVolume", "PersistentVolumeClaim"}, l.Kind)
				assert.Equal(t, holdsData, l.State == reconcile.StateReleased, "%#v", l)
				assert.Equal(t, !holdsData, apierrors.IsNotFound(err), "%#v", l)
			}
		})
	}
}

func requireNoError(t *testing.T, lines []line) {
	t.Helper()
	for _, l := range lines {
		require.Empty(t, l.Error)
		require.NotEqual(t, reconcile.StateBlocked, l.State, "%#v", l)
	}
}

func isRemoved(l line) bool {
	return l.State == reconcile.StateGone || l.State == reconcile.StateReleased
}

func names(lines []line) (all []string) {
	for _, l := range lines {
		all = append(all, l.String())
	}
	return all
}
