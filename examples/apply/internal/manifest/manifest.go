// Package manifest reads Kubernetes objects from YAML and JSON files as people save them. Its errors
// name the file, the document and the cause, and quote no value.
package manifest

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Object is an object and the place where it stands.
type Object struct {
	*unstructured.Unstructured
	// Source is, for example, "app.yaml, document 2".
	Source string
}

// Read returns the objects of the named files in order. A directory stands for the .yaml, .yml and
// .json files directly in it, sorted by name, and "-" for stdin.
func Read(names []string, stdin io.Reader) ([]Object, error) {
	files, err := expand(names)
	if err != nil {
		return nil, err
	}
	var all []Object
	for _, file := range files {
		objects, err := readFile(file, stdin)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("found no object in %s", strings.Join(names, ", "))
	}
	return all, nil
}

func expand(names []string) ([]string, error) {
	var files []string
	for _, name := range names {
		if info, err := os.Stat(name); name == "-" || err != nil || !info.IsDir() {
			files = append(files, name)
			continue
		}
		entries, err := os.ReadDir(name)
		if err != nil {
			return nil, err
		}
		for _, entry := range slices.DeleteFunc(entries, isNoManifest) {
			files = append(files, filepath.Join(name, entry.Name()))
		}
	}
	return files, nil
}

// isNoManifest also holds for hidden files, which editors and archivers leave beside the real ones.
func isNoManifest(entry os.DirEntry) bool {
	return entry.IsDir() || strings.HasPrefix(entry.Name(), ".") ||
		!slices.Contains([]string{".yaml", ".yml", ".json"}, extension(entry.Name()))
}

func extension(name string) string { return strings.ToLower(filepath.Ext(name)) }

func readFile(name string, stdin io.Reader) ([]Object, error) {
	if name == "-" {
		return decode("standard input", stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return decode(name, file)
}

func decode(name string, r io.Reader) ([]Object, error) {
	text, err := io.ReadAll(transform.NewReader(r, transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator)))
	if errors.Is(err, encoding.ErrInvalidUTF8) {
		return nil, fmt.Errorf("%s: line %d is not UTF-8; save the file as UTF-8", name, lineAt(text, len(text)))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	var all []Object
	number := 0
	for document, err := range documents(name, text) {
		number++
		source := fmt.Sprintf("%s, document %d", name, number)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		objects, err := objectsIn(document, source)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

// documents cannot leave JSON to the YAML parser, which refuses streams and some escapes.
func documents(name string, text []byte) iter.Seq2[any, error] {
	if extension(name) == ".json" || isJSON(text) {
		return jsonDocuments(text)
	}
	return yamlDocuments(text)
}
