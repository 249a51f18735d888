package explore

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// class is a kind of problem. The gravest come first.
type class int

const (
	panicked class = iota
	hung
	restless
	ticking
	broken
	stepFailed
	deleted
	regenerated
	otherObjects
	otherField
)

// problem is one thing that went wrong in a run.
type problem struct {
	class class
	// symptom is the same where one mistake shows on several objects of a kind.
	symptom string
	// object is empty unless the problem has one.
	object string
	// path is set if the problem is with one of its fields.
	path  string
	text  string
	cause error
}

func (p *problem) Error() string { return p.text }

func (p *problem) Unwrap() error { return p.cause }

func problemWith(class class, id identity, symptom, format string, args ...any) problem {
	return problem{class: class, symptom: id.kind + " " + withoutNumbers(symptom), object: id.String(), text: fmt.Sprintf(format, args...)}
}

// place names what the problem is with.
func (p *problem) place() string {
	if p.path == "" {
		return p.object
	}
	return p.path + " of " + p.object
}

// agreed returns a run's problems, given those of its replay. A state that is wrong only once may
// follow from a rare random choice. Words that differ between the two are random, and are masked.
func agreed(problems, again []problem) (kept []problem) {
	again = slices.Clone(again)
	for _, p := range problems {
		i := slices.IndexFunc(again, func(other problem) bool { return other.text == p.text })
		if i < 0 {
			i = slices.IndexFunc(again, func(other problem) bool { return other.class == p.class && other.symptom == p.symptom })
		}
		switch {
		case i >= 0:
			p.text = commonWords(p.text, again[i].text)
			p.object = commonWords(p.object, again[i].object)
			p.path = commonWords(p.path, again[i].path)
			again = slices.Delete(again, i, i+1)
		case p.class >= regenerated:
			continue
		}
		kept = append(kept, p)
	}
	return kept
}

func commonWords(a, b string) string {
	words, others := strings.Split(a, " "), strings.Split(b, " ")
	if len(words) != len(others) {
		return commonStem(a, b) + "*"
	}
	for i, word := range words {
		if word != others[i] {
			words[i] = commonStem(word, others[i]) + "*" + reversed(commonStem(reversed(word), reversed(others[i])))
		}
	}
	return strings.Join(words, " ")
}

func (d difference) describe(inSecret bool, hide func(string) string) string {
	show := func(value any) string {
		switch value := value.(type) {
		case nil:
			return "missing"
		case map[string]any, []any:
			return "there"
		case string:
			return fmt.Sprintf("%.120q", hide(value))
		}
		return hide(fmt.Sprint(value))
	}
	path := hide(d.path)
	switch {
	case d.path == "metadata.deletionTimestamp" && d.got != nil:
		return "it is being deleted; undisturbed, it is not"
	case d.path == "metadata.deletionTimestamp":
		return "it is not being deleted; undisturbed, it is"
	case !inSecret && !d.varies:
		return fmt.Sprintf("%s is %s; undisturbed, %s", path, show(d.got), show(d.want))
	case d.got == nil:
		return path + " is missing"
	case d.want == nil:
		return path + " is there; undisturbed, missing"
	}
	return path + " has another value than undisturbed"
}

// secretsOf returns a replacer that hides each value that a Secret has had, in the forms in which
// programs print one. A value of under four bytes would match ordinary words.
func secretsOf(records ...*record) *strings.Replacer {
	hidden := map[string]string{}
	for _, rec := range records {
		for _, obj := range rec.versions() {
			secret, ok := obj.(*corev1.Secret)
			if !ok {
				continue
			}
			for _, value := range secret.Data {
				text := strings.TrimSpace(string(value))
				if len(text) < 4 {
					continue
				}
				quoted := strconv.Quote(text)
				for _, form := range []string{
					text, quoted[1 : len(quoted)-1], base64.StdEncoding.EncodeToString(value), hex.EncodeToString(value), fmt.Sprintf("%d", value),
				} {
					hidden[form] = "<redacted>"
				}
			}
		}
	}
	return longestFirst(hidden)
}

// redactedError hides Secrets' values in the text of an error.
type redactedError struct {
	error
	secrets *strings.Replacer
}

func (e redactedError) Error() string { return e.secrets.Replace(e.error.Error()) }

func (e redactedError) Unwrap() error { return e.error }
