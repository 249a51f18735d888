package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/kconverge/kconverge/annotations"
	"github.com/kconverge/kconverge/reconcile"
)

const usage = `Make a cluster match manifest files.

Usage: apply -f FILE|DIR|- [-f ...] [flags]

`

type options struct {
	files, adopt          []string
	namespace, kubeconfig string
	plan, json            bool
	library               reconcile.Options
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
	case len(opts.files) == 0:
		return opts, errors.New("no input: name a file or directory with -f, or standard input with -f -")
	}
	return opts, nil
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
	flags.Func("on-conflict", "when another manager holds a field: `force|fail|yield` (default force)",
		oneOf(&lib.Conflicts.Default, map[string]reconcile.OnConflict{"force": reconcile.Force, "fail": reconcile.Fail, "yield": reconcile.Yield}))
	flags.Func("yield-to", "leave the fields that this `manager` holds; repeatable", o.yieldTo)
	flags.Func("adopt", "take over the fields of this `manager`, and prune its leftovers; repeatable", appendTo(&o.adopt))
	flags.BoolVar(&o.plan, "plan", false, "show what would change, and write nothing")
	flags.Func("o", "print `text|json`, where json is one line per object (default text)",
		oneOf(&o.json, map[string]bool{"text": false, "json": true}))
	return flags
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
