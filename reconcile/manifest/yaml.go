package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/kconverge/kconverge/internal/limits"
)

// decodeYAML reads a stream of YAML documents.
//
// kubectl's own decoder cannot serve here. It renames keys such as on and y, and it either lets a
// repeated key win in silence or, when strict, also refuses a key that overrides a merge.
func decodeYAML(text []byte) (documents []any, err error) {
	// kubectl ends the last line, which gives a | block at the end of a file its final newline.
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(text, '\n')
	}
	// Files joined with cat keep their byte-order marks, which YAML allows and the parser does not.
	decoder := yaml.NewDecoder(bytes.NewReader(bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n"))))
	stream := yamlStream{anchorSizes: map[*yaml.Node]int{}}
	for {
		var root yaml.Node
		switch err := decoder.Decode(&root); {
		case errors.Is(err, io.EOF):
			return documents, nil
		case err != nil:
			return documents, yamlFault(err)
		}
		document, err := stream.document(&root)
		if err != nil {
			return documents, err
		}
		documents = append(documents, document)
	}
}

// yamlFault adds a way out, and rewords the parser's messages that quote a value.
func yamlFault(err error) error {
	switch message := strings.TrimPrefix(err.Error(), "yaml: "); {
	case strings.HasPrefix(message, "unknown anchor"):
		return errors.New("an alias names no anchor; put a value that starts with * in quotes")
	case strings.HasPrefix(message, "cannot decode"), errors.As(err, new(*yaml.TypeError)):
		return errors.New("a value does not fit its !! tag; remove the tag")
	case strings.HasSuffix(message, "cannot start any token"):
		return errors.New(message + "; look for a tab in the indentation, a ``` line, or an unquoted value that starts with @ or %")
	case strings.HasSuffix(message, "characters are not allowed"):
		return errors.New(message + "; save the file as plain UTF-8 text")
	default:
		return errors.New(message + "; check the indentation, the quotes, and that a plain space follows each key's colon")
	}
}

// yamlStream counts how large the documents are with their aliases written out. The parser bounds
// how many aliases there are, but not how long a text they repeat.
type yamlStream struct {
	size        int
	anchorSizes map[*yaml.Node]int
}

func (s *yamlStream) document(root *yaml.Node) (any, error) {
	if err := s.prepare(root); err != nil {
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
	return jsonValue(data)
}

// prepare checks a node and all within it, and sets the tags by which they will be decoded.
func (s *yamlStream) prepare(node *yaml.Node) error {
	before := s.size
	s.size += len(node.Value)
	if node.Kind == yaml.AliasNode {
		size, isComplete := s.anchorSizes[node.Alias]
		if !isComplete {
			return errors.New("an anchor contains itself; remove the alias")
		}
		s.size += size
	}
	if s.size > limits.ManifestBytes {
		return fmt.Errorf("excessive aliasing makes it larger than the limit of %d MiB; split it into several files", limits.ManifestBytes>>20)
	}
	if err := retag(node); err != nil {
		return err
	}
	for _, child := range node.Content {
		if err := s.prepare(child); err != nil {
			return err
		}
	}
	splitLargeMap(node)
	if node.Anchor != "" {
		s.anchorSizes[node] = s.size - before
	}
	return nil
}

var knownTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!map", "!!seq", "!!timestamp", "!!binary", "!!merge"}

// booleans are those of YAML 1.1, which kubectl reads and the parser does not.
var booleans = map[string]string{
	"y": "true", "Y": "true", "yes": "true", "Yes": "true", "YES": "true", "on": "true", "On": "true", "ON": "true",
	"n": "false", "N": "false", "no": "false", "No": "false", "NO": "false", "off": "false", "Off": "false", "OFF": "false",
}

// retag sets a node's tag, so that the parser reads its value as kubectl does.
func retag(node *yaml.Node) error {
	hasOwnTag := node.Style&yaml.TaggedStyle != 0
	isPlain := node.Kind == yaml.ScalarNode && node.Style == 0
	switch {
	case hasOwnTag && !slices.Contains(knownTags, node.Tag):
		// The parser would drop the tag, and with it the start of a value such as !password.
		return fmt.Errorf("line %d: unknown tag; put a value that starts with ! in quotes", node.Line)
	case node.Kind == yaml.MappingNode:
		return retagKeys(node)
	case node.Tag == "!!timestamp":
		node.Tag = "!!str"
	case isPlain && booleans[node.Value] != "":
		node.Tag, node.Value = "!!bool", booleans[node.Value]
	}
	return nil
}

// retagKeys makes each key of a map its text, as if it stood in quotes.
func retagKeys(mapping *yaml.Node) error {
	lines := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key := mapping.Content[i]
		if key.Kind == yaml.AliasNode {
			key.Kind, key.Value = key.Alias.Kind, key.Alias.Value
		}
		if key.Kind != yaml.ScalarNode {
			return fmt.Errorf("line %d: a key is a list or a map; if this is a {{ template }}, render it first", key.Line)
		}
		if first, isRepeated := lines[key.Value]; isRepeated {
			return fmt.Errorf("line %d: mapping key %.64q already defined at line %d; keep one, or put --- between two objects", key.Line, key.Value, first)
		}
		lines[key.Value] = key.Line
		if key.Tag != "!!merge" {
			key.Tag, key.Style = "!!str", yaml.DoubleQuotedStyle
		}
	}
	return nil
}

// splitLargeMap rewrites a map of many keys as a merge of small maps, which means the same. The
// decoder compares each key of a map with each other, and would take seconds over a large ConfigMap.
func splitLargeMap(node *yaml.Node) {
	const nodesPerPart = 2 * 256 // a key and a value each
	if node.Kind != yaml.MappingNode || len(node.Content) <= nodesPerPart {
		return
	}
	if slices.ContainsFunc(node.Content, func(child *yaml.Node) bool { return child.Value == "<<" }) {
		// A map can have only one merge key.
		return
	}
	parts := &yaml.Node{Kind: yaml.SequenceNode}
	for part := range slices.Chunk(node.Content, nodesPerPart) {
		parts.Content = append(parts.Content, &yaml.Node{Kind: yaml.MappingNode, Content: part})
	}
	node.Content = []*yaml.Node{{Kind: yaml.ScalarNode, Tag: "!!merge", Value: "<<"}, parts}
}
