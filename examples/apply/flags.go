package main

import (
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/reconcile"
)

//go:embed usage.txt
var usage string

type options struct {
	files, adopt          []string
	namespace, kubeconfig string
	plan, json            bool
	adoptExisting         bool
	library               reconcile.Options

	// set is empty without --set, and then so is the rest.
	set         string
	prune       reconcile.PrunePolicy
	wait        time.Duration
	delete      bool
	allowDelete []schema.GroupKind
}

// parseFlags returns flag.ErrHelp once it has written the help.
func parseFlags(args []string, help io.Writer) (options, error) {
	opts := options{library: reconcile.Options{AllowOverrides: true}}
	flags := opts.flagSet()
	flags.SetOutput(io.Discard)
	switch err := flags.Parse(args); {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprint(help, usage)
		flags.SetOutput(help)
		flags.PrintDefaults()
		return opts, err
	case err != nil:
		return opts, err
	case flags.NArg() > 0:
		return opts, fmt.Errorf("unexpected argument %q: put -f before each file", flags.Arg(0))
	case opts.set == "" && needsSet(flags) != "":
		return opts, fmt.Errorf("--%s works on a set: name one with --set", needsSet(flags))
	case len(opts.files) == 0 && !opts.delete:
		return opts, errors.New("no input: name a file or directory with -f, or standard input with -f -")
	}
	return opts, nil
}

// needsSet returns a flag that was given and means nothing without --set, or "".
func needsSet(flags *flag.FlagSet) (name string) {
	flags.Visit(func(given *flag.Flag) {
		if slices.Contains([]string{"prune", "wait", "delete", "allow-delete"}, given.Name) {
			name = given.Name
		}
	})
	return name
}

func (o *options) flagSet() *flag.FlagSet {
	lib := &o.library
	flags := flag.NewFlagSet("apply", flag.ContinueOnError)
	flags.Func("f", "a YAML or JSON `file`, a directory of them, or - for standard input; repeatable", appendTo(&o.files))
	flags.StringVar(&o.namespace, "n", "", "the `namespace` for objects that name none (default: the context's)")
	flags.StringVar(&o.kubeconfig, "kubeconfig", "", "the kubeconfig `path` (default: $KUBECONFIG or ~/.kube/config)")
	flags.StringVar(&lib.FieldManager, "field-manager", "kconverge", "the `name` under which fields are owned")
	flags.BoolVar(&lib.DisableSSA, "disable-ssa", false, "use a three-way merge instead of server-side apply")
	flags.Func("on-both", "when replace and replace-when both have a value: `fail|precedence` (default fail)",
		oneOf(&lib.OnBothReplace, map[string]annotations.OnBothReplace{"fail": annotations.FailClosed, "precedence": annotations.Precedence}))
	flags.Func("on-conflict", "when another manager owns a field: `force|fail|yield` (default force)",
		oneOf(&lib.Conflicts.Default, map[string]reconcile.OnConflict{"force": reconcile.Force, "fail": reconcile.Fail, "yield": reconcile.Yield}))
	flags.Func("yield-to", "leave the fields that this `manager` owns; repeatable", o.yieldTo)
	flags.Func("adopt", "take over the fields of this `manager`, and prune its leftovers; repeatable", appendTo(&o.adopt))
	flags.BoolVar(&o.adoptExisting, "adopt-existing", false,
		"take over objects that exist, whoever wrote them, and prune none of their fields. A set may then delete them")
	flags.BoolVar(&o.plan, "plan", false, "show what would change, and write nothing")
	flags.Func("o", "print `text|json`, where json is one line per object (default text)",
		oneOf(&o.json, map[string]bool{"text": false, "json": true}))
	flags.Func("set", "keep the objects as the set `name`: apply them in order of readiness, and prune those that an earlier run had.\n"+
		"A set is known by this name, -n and --field-manager", o.nameSet)
	flags.Func("prune", "with --set, when to prune: `when-ready|when-applied|first|never` (default when-ready)",
		oneOf(&o.prune, map[string]reconcile.PrunePolicy{
			"when-ready": reconcile.PruneWhenReady, "when-applied": reconcile.PruneWhenApplied,
			"first": reconcile.PruneFirst, "never": reconcile.PruneNever,
		}))
	flags.Func("wait", "with --set, wait up to this `duration`, such as 5m, until all is ready or gone, and fail if it is not", o.limitWait)
	flags.BoolVar(&o.delete, "delete", false, "with --set, delete the set's members instead; no file is read")
	flags.Func("allow-delete", "with --set, prune or delete objects of this `kind` even though they hold data; repeatable.\n"+
		"It is one of "+strings.Join(dataKinds, ", "), o.allowDeleting)
	return flags
}

// adoption never passes WithAdopt an empty list of managers by accident, since that takes any object.
func (o *options) adoption() (opts []reconcile.Option) {
	if len(o.adopt) > 0 {
		opts = append(opts, reconcile.WithAdopt(o.adopt...))
	}
	if o.adoptExisting {
		opts = append(opts, reconcile.WithAdopt())
	}
	return opts
}

// nameSet refuses a blank, which is more likely an unset variable than a wish for no set.
func (o *options) nameSet(name string) error {
	if strings.TrimSpace(name) == "" {
		return errors.New("give the set a name")
	}
	o.set = name
	return nil
}

func (o *options) limitWait(text string) (err error) {
	if o.wait, err = time.ParseDuration(text); err != nil || o.wait < 0 {
		return errors.New("give a time with its unit, such as 90s or 5m")
	}
	return nil
}

// dataKinds are the choices of --allow-delete: the kinds that a set releases unless it is told otherwise.
var dataKinds = []string{
	"Namespace", "PersistentVolumeClaim", "PersistentVolume", "Node", "StatefulSet.apps", "CustomResourceDefinition.apiextensions.k8s.io",
	"VolumeSnapshot.snapshot.storage.k8s.io", "VolumeSnapshotContent.snapshot.storage.k8s.io",
}

// allowDeleting refuses a kind that no set protects. It is most likely misspelt, and the set would then
// release the objects that were to be deleted.
func (o *options) allowDeleting(text string) error {
	kind := schema.ParseGroupKind(text)
	if !slices.Contains(dataKinds, kind.String()) {
		return errors.New("name a kind that holds data, with its API group: " + strings.Join(dataKinds, ", "))
	}
	o.allowDelete = append(o.allowDelete, kind)
	return nil
}

func (o *options) yieldTo(manager string) error {
	policy := &o.library.Conflicts
	if policy.ByManager == nil {
		policy.ByManager = map[string]reconcile.OnConflict{}
	}
	policy.ByManager[manager] = reconcile.Yield
	return nil
}

func appendTo(list *[]string) func(string) error {
	return func(value string) error {
		*list = append(*list, value)
		return nil
	}
}

func oneOf[T any](target *T, choices map[string]T) func(string) error {
	return func(word string) error {
		value, ok := choices[word]
		if !ok {
			return errors.New("choose " + strings.Join(slices.Sorted(maps.Keys(choices)), " or "))
		}
		*target = value
		return nil
	}
}
