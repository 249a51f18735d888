package annotations

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	kjson "sigs.k8s.io/json"

	"github.com/kconverge/kconverge/cel"
	"github.com/kconverge/kconverge/internal/limits"
	"github.com/kconverge/kconverge/internal/memory"
	"github.com/kconverge/kconverge/merge"
)

// override is one entry of the overrides directive. Entries are cached, and never change.
type override struct {
	number     int // counted from 1
	path       merge.Path
	condition  *cel.Program
	expression *cel.Program
	value      any
	// directive is the key that the path names, if it names a directive.
	directive string
	// directivesInValue holds the directives within a value that is a whole map of annotations.
	directivesInValue map[string]string
}

// overridesText is all that parsing the directive depends on, and so the key of its cache.
type overridesText struct {
	config Config
	text   string
}

var overrideLists memory.Parsed[overridesText, []override]

func (c Config) parseOverrides(text string) ([]override, error) {
	if !c.AllowOverrides {
		return nil, errors.New("overrides are not allowed; remove the annotation, or set AllowOverrides if its writers may edit every field")
	}
	return overrideLists.Get(overridesText{c, text}, len(text), overridesText.parse)
}

func (t overridesText) parse() ([]override, error) {
	entries, err := decodeEntries(t.text)
	if err != nil {
		return nil, err
	}
	overrides := make([]override, len(entries))
	for i, entry := range entries {
		overrides[i].number = i + 1
		if err := overrides[i].parse(t.config, entry); err != nil {
			return nil, fmt.Errorf("override %d: %w", i+1, err)
		}
	}
	return overrides, nil
}

// decodeEntries does not return the decoder's own messages, because they quote values.
func decodeEntries(text string) ([]map[string]any, error) {
	const form = `write a JSON list such as [{"path": "spec.replicas", "value": 1, "condition": "true"}]`
	var entries []map[string]any
	duplicates, err := kjson.UnmarshalStrict([]byte(text), &entries, kjson.DisallowDuplicateFields)
	isSyntax, offset := kjson.SyntaxErrorOffset(err)
	switch {
	case isSyntax:
		return nil, fmt.Errorf("invalid JSON at byte %d; %s", offset, form)
	case err != nil:
		return nil, errors.New("the value is not a list of objects, or has a number that is out of range; " + form)
	case len(duplicates) > 0:
		return nil, errors.New("a JSON object has a duplicate key; keep one")
	case len(entries) > limits.Overrides:
		return nil, fmt.Errorf("more overrides than the limit of %d; cover several fields with [*]", limits.Overrides)
	}
	return entries, nil
}

func (o *override) parse(c Config, entry map[string]any) error {
	texts, err := textFields(entry)
	if err != nil {
		return err
	}
	value, hasValue := entry["value"]
	hasExpression := texts["valueExpression"] != ""
	switch {
	case texts["path"] == "":
		return errors.New(`"path" is missing; name the field to set`)
	case value != nil && hasExpression:
		// A null does not count: Eno's Go SDK writes one beside every valueExpression.
		return errors.New(`"value" and "valueExpression" are both given; keep one`)
	case !hasValue && !hasExpression:
		return errors.New(`neither "value" nor "valueExpression" is given; to remove the field, write "value": null`)
	}
	o.value = value
	if o.path, err = merge.ParsePath(texts["path"]); err != nil {
		return err
	}
	if o.condition, err = compileField(texts, "condition"); err != nil {
		return err
	}
	if o.expression, err = compileField(texts, "valueExpression"); err != nil {
		return err
	}
	return o.checkTarget(c)
}

// textFields returns an entry's fields, apart from its value. It refuses an unknown field, because an
// override with a misspelt "condition" would always apply.
func textFields(entry map[string]any) (map[string]string, error) {
	texts := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(entry)) {
		switch name {
		case "value":
		case "path", "condition", "valueExpression":
			text, ok := entry[name].(string)
			if !ok && entry[name] != nil {
				return nil, fmt.Errorf("%q is not a string; put it in quotes", name)
			}
			texts[name] = strings.TrimSpace(text)
		default:
			return nil, fmt.Errorf("unknown field %.64q; the fields are path, value, valueExpression and condition", name)
		}
	}
	return texts, nil
}

func compileField(texts map[string]string, name string) (*cel.Program, error) {
	if texts[name] == "" {
		return nil, nil
	}
	program, err := cel.Compile(texts[name])
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return program, nil
}
