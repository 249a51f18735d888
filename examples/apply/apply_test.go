package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/fake"
	"github.com/kconverge/kconverge/internal/testenv"
	"github.com/kconverge/kconverge/reconcile"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// program runs the command against one cluster.
type program struct {
	t       *testing.T
	connect func(string) (*rest.Config, string, error)
}

type output struct {
	code           int
	stdout, stderr string
}

func onFake(t *testing.T) (program, *fake.Cluster) { return onFakeWith(t, fake.Options{}) }

func onFakeWith(t *testing.T, opts fake.Options) (program, *fake.Cluster) {
	cluster := fake.New(t, opts)
	return program{t, func(string) (*rest.Config, string, error) { return cluster.Config(), "default", nil }}, cluster
}

func onServer(t *testing.T, cfg *rest.Config) program {
	path := testenv.Kubeconfig(t, cfg)
	return program{t, func(string) (*rest.Config, string, error) { return loadKubeconfig(path) }}
}

func (p program) run(stdin string, args ...string) output {
	var stdout, stderr strings.Builder
	code := run(p.t.Context(), args, system{stdin: strings.NewReader(stdin), stdout: &stdout, stderr: &stderr, connect: p.connect, poll: 20 * time.Millisecond})
	return output{code, stdout.String(), stderr.String()}
}

func (p program) text(stdin string, args ...string) output {
	return p.run(stdin, append([]string{"-f", "-"}, args...)...)
}

// lines runs with JSON output, and checks that the exit code agrees with it.
func (p program) lines(stdin string, args ...string) []line {
	p.t.Helper()
	out := p.text(stdin, append([]string{"-o", "json"}, args...)...)
	require.NotEmpty(p.t, out.stdout, out.stderr)
	var lines []line
	code := 0
	for text := range strings.Lines(out.stdout) {
		var l line
		require.NoError(p.t, json.Unmarshal([]byte(text), &l))
		if lines = append(lines, l); l.Error != "" || l.State == reconcile.StateFailed {
			code = 1
		}
	}
	require.Equal(p.t, code, out.code, out.stderr)
	return lines
}

func (p program) one(stdin string, args ...string) line {
	p.t.Helper()
	lines := p.lines(stdin, args...)
	require.Len(p.t, lines, 1)
	return lines[0]
}

func summaries(lines []line) (all []string) {
	for _, l := range lines {
		all = append(all, l.String()+" "+string(l.Action)+l.Error)
	}
	return all
}

func configMap(metadata, data string) string {
	return "---\n{apiVersion: v1, kind: ConfigMap, metadata: {" + metadata + "}, data: {" + data + "}}\n"
}

func TestCreateRepeatAndChange(t *testing.T) {
	p, _ := onFake(t)
	assert.Equal(t, output{stdout: "ConfigMap default/a created (ssa)\n"}, p.text(configMap("name: a", "k: one")))
	assert.Equal(t, output{stdout: "ConfigMap default/a unchanged\n"}, p.text(configMap("name: a", "k: one")))

	var got map[string]any
	require.NoError(t, json.Unmarshal([]byte(p.text(configMap("name: a", "k: two"), "-o", "json", "--field-manager", "next").stdout), &got))
	assert.NotEmpty(t, got["reason"])
	delete(got, "reason")
	assert.Equal(t, map[string]any{
		"apiVersion": "v1", "kind": "ConfigMap", "namespace": "default", "name": "a", "action": "updated", "strategy": "ssa",
		"changes": []any{map[string]any{"path": "data.k", "from": "one", "to": "two", "manager": "kconverge"}},
	}, got)
}

func TestWithoutASetOnlyPrerequisitesLeaveTheOrderOfTheFiles(t *testing.T) {
	p, _ := onFake(t)
	input := migrationJob + configMap("name: a", "") + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}"
	assert.Equal(t, []string{"Namespace shop created", "Job default/migrate created", "ConfigMap default/a created"}, summaries(p.lines(input)))
}

func TestAFailedObjectStopsNoOther(t *testing.T) {
	p, _ := onFake(t)
	input := configMap("name: a, annotations: {eno.azure.io/replace: maybe}", "") +
		"---\n{apiVersion: unknown.example/v1, kind: Thing, metadata: {name: b}}\n" + configMap("name: c", "")
	out := p.text(input)
	assert.Equal(t, 1, out.code)
	assert.Equal(t, "ConfigMap default/c created (ssa)\n", out.stdout)
	for _, want := range []string{"eno.azure.io/replace", "Thing", "error: 2 of 3 objects failed\n"} {
		assert.Contains(t, out.stderr, want)
	}
	lines := p.lines(input)
	require.Len(t, lines, 3)
	assert.Equal(t, "b", lines[1].Name)
	assert.NotEmpty(t, lines[1].Error)
}

func TestABrokenOrAmbiguousInputAppliesNothing(t *testing.T) {
	p, cluster := onFake(t)
	for _, second := range []string{configMap("name: b", "k: x, k: x"), configMap("name: a, namespace: default", "k: x")} {
		out := p.text(configMap("name: a", "") + second)
		assert.Equal(t, 1, out.code)
		assert.Regexp(t, "standard input, (document|object) 2", out.stderr)
	}
	assert.Empty(t, cluster.Requests())
}

func TestFlags(t *testing.T) {
	const both = "name: both, annotations: {eno.azure.io/replace: true, eno.azure.io/replace-when: 'false'}"
	p, _ := onFake(t)
	assert.Equal(t, annotations.Merge, p.one(configMap("name: merged", ""), "--disable-ssa").Strategy)
	assert.Contains(t, p.one(configMap(both, "")).Error, "both have a value")
	assert.Equal(t, annotations.SSA, p.one(configMap(both, ""), "--on-both", "precedence").Strategy)

	p.one(configMap("name: shared", "k: theirs, left: over"), "--field-manager", "helm")
	ours := configMap("name: shared", "k: ours")
	assert.Contains(t, p.one(ours, "--on-conflict", "fail").Error, "helm")
	assert.Equal(t, reconcile.Unchanged, p.one(ours, "--on-conflict", "yield").Action)
	assert.Equal(t, reconcile.Unchanged, p.one(ours, "--yield-to", "helm", "--yield-to", "other").Action)
	var changed []string
	for _, change := range p.one(ours, "--on-conflict", "fail", "--adopt", "helm").Changes {
		changed = append(changed, change.Path)
	}
	assert.ElementsMatch(t, []string{"data.k", "data.left"}, changed)
}

func TestBadFlags(t *testing.T) {
	for args, want := range map[string]string{
		"":                                      "no input",
		"-f a.yaml b.yaml":                      "put -f before each file",
		"-f - --prune first":                    "--prune works on a set",
		"-f - --wait 1m":                        "--wait works on a set",
		"-f - --delete":                         "--delete works on a set",
		"-f - --allow-delete Namespace":         "--allow-delete works on a set",
		"--set app --delete --allow-delete pvc": "name a kind that holds data, with its API group",
		"--set app --delete --allow-delete CustomResourceDefinition": "CustomResourceDefinition.apiextensions.k8s.io",
		"-f - --set=":                "give the set a name",
		"--set app":                  "no input",
		"-f - --set app --wait 300":  "give a time with its unit",
		"-f - --set app --wait -1s":  "give a time",
		"-f - --set app --prune all": "choose first or never or when-applied or when-ready",
		"-f - -o yaml":               "choose json or text",
		"-f - --on-conflict take":    "choose fail or force or yield",
		"-f - --on-both either":      "choose fail or precedence",
		"-f - --\x1b[2J":             `not defined: -\x1b[2J`,
	} {
		out := program{t: t}.run("", strings.Fields(args)...)
		assert.Equal(t, 2, out.code)
		assert.Contains(t, out.stderr, want)
	}
	help := program{t: t}.run("", "-h")
	assert.Zero(t, help.code)
	assert.Contains(t, help.stdout, "The exit code")
	assert.Contains(t, help.stdout, "-on-conflict force|fail|yield")
}

func TestAMissingKubeconfigIsNamed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent")
	out := program{t, loadKubeconfig}.text(configMap("name: a", ""), "--kubeconfig", path)
	assert.Equal(t, 1, out.code)
	assert.Contains(t, out.stderr, path)
}

func TestOverridesAreAllowed(t *testing.T) {
	p, _ := onFake(t)
	p.one(configMap("name: a", "k: one"))
	l := p.one(configMap(`name: a, annotations: {eno.azure.io/overrides: '[{"path": "data.k", "value": "two"}]'}`, "k: one"))
	require.Len(t, l.Changes, 1)
	assert.Equal(t, "two", l.Changes[0].To)
}

func TestAdoptingAnObjectThatExists(t *testing.T) {
	p, _ := onFake(t)
	p.one(configMap("name: users", "theirs: kept"), "--field-manager", "kubectl")
	// The owner does not exist, so an adoption gets just as far as reading it.
	owned := configMap("name: users, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: a1, controller: true}]", "")
	assert.Contains(t, p.one(owned).Error, "nothing shows that it is ours")
	assert.Contains(t, p.one(owned, "--adopt-existing").Error, "not in this cluster")
}
