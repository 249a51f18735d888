package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

func yamlDocuments(text []byte) iter.Seq2[any, error] {
	return func(yield func(any, error) bool) {
		// Files joined with cat keep their byte-order marks, which YAML allows and the parser does not.
		decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))))
		for {
			value, err := nextYAML(decoder)
			if errors.Is(err, io.EOF) || !yield(value, err) || err != nil {
				return
			}
		}
	}
}

func nextYAML(decoder *yaml.Decoder) (any, error) {
	var root yaml.Node
	if err := decoder.Decode(&root); err != nil {
		return nil, yamlFault(err)
	}
	if err := retag(&root); err != nil {
		return nil, err
	}
	var value any
	if err := root.Decode(&value); err != nil {
		return nil, yamlFault(err)
	}
	data, err := json.Marshal(value)
	if err != nil {
		return nil, errors.New("a value such as .inf or .nan has no JSON form; put it in quotes")
	}
	return fromJSON(data)
}

// yamlFault adds a way out, and rewords the parser's messages that quote a value.
func yamlFault(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	var duplicate *yaml.TypeError
	switch {
	case errors.Is(err, io.EOF):
		return err
	case errors.As(err, &duplicate):
		return fmt.Errorf("%s; keep one, or put --- between two objects", duplicate.Errors[0])
	case strings.HasPrefix(message, "unknown anchor"):
		return errors.New("an alias names no anchor; put a value that starts with * in quotes")
	case strings.HasPrefix(message, "anchor "):
		return errors.New("an anchor contains itself; remove the alias")
	case strings.HasPrefix(message, "cannot decode"):
		return errors.New("a value does not fit its !! tag; remove the tag")
	case strings.HasSuffix(message, "cannot start any token"):
		return errors.New(message + "; look for a tab in the indentation, a ``` line, or an unquoted value that starts with @ or %")
	case strings.HasSuffix(message, "characters are not allowed"):
		return errors.New(message + "; save the file as plain UTF-8 text")
	default:
		return errors.New(message + "; check the indentation, the quotes, and that a plain space follows each key's colon")
	}
}

var tags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!timestamp", "!!binary"}

// booleans are those of YAML 1.1, which kubectl reads and the parser does not.
var booleans = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

// retag makes values mean what they do to kubectl, and keys their text.
func retag(node *yaml.Node) error {
	switch {
	case node.Style&yaml.TaggedStyle != 0 && !slices.Contains(tags, node.Tag):
		// The parser would drop the tag, and with it the start of a value such as !password.
		return fmt.Errorf("line %d: unknown tag; put a value that starts with ! in quotes", node.Line)
	case node.Tag == "!!timestamp":
		node.Tag = "!!str"
	case node.Kind == yaml.ScalarNode && node.Style == 0 && booleans[node.Value] != "":
		node.Tag, node.Value = "!!bool", booleans[node.Value]
	}
	for i, child := range node.Content {
		visit := retag
		if node.Kind == yaml.MappingNode && i%2 == 0 {
			visit = retagKey
		}
		if err := visit(child); err != nil {
			return err
		}
	}
	return nil
}

func retagKey(key *yaml.Node) error {
	if key.Kind == yaml.AliasNode {
		key.Kind, key.Value = key.Alias.Kind, key.Alias.Value
	}
	if key.Kind != yaml.ScalarNode {
		return fmt.Errorf("line %d: a key is a list or a map; if this is a {{ template }}, render it first", key.Line)
	}
	if key.Tag != "!!merge" {
		key.Tag = "!!str"
	}
	return nil
}
