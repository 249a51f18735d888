package doccheck

import (
	"errors"
	"fmt"
	"go/build"
	"io"
	"io/fs"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const ellipsis = "// ..."

// faults returns one line for each block and link of a repository that fails its check.
func faults(t *testing.T, repo fs.FS) (found []string) {
	sources := goFiles(t, repo)
	for _, name := range pages(t, repo) {
		p := parse(read(t, repo, name))
		for _, b := range p.blocks {
			isSource := func(source []string) bool { return isExcerpt(b.lines, source) }
			if (b.language == "go" || b.language == "golang") && !slices.ContainsFunc(sources, isSource) {
				found = append(found, fmt.Sprintf("%s:%d: no compiled Go file holds this block; copy it from an example", name, b.line))
			}
			if b.language == "yaml" || b.language == "yml" {
				if err := parseYAML(b.text); err != nil {
					found = append(found, fmt.Sprintf("%s:%d: this block is no YAML map: %v", name, b.line, err))
				}
			}
		}
		for _, l := range p.links {
			if !resolves(t, repo, name, l.target) {
				found = append(found, fmt.Sprintf("%s:%d: the link to %s leads nowhere", name, l.line, l.target))
			}
		}
	}
	return found
}

// parseYAML wants a map in each document, since almost any text is a YAML string.
func parseYAML(text string) error {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	for {
		if err := decoder.Decode(new(map[string]any)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

func pages(t *testing.T, repo fs.FS) (names []string) {
	for _, pattern := range []string{"*.md", "docs/*.md"} {
		matches, err := fs.Glob(repo, pattern)
		require.NoError(t, err)
		names = append(names, matches...)
	}
	require.NotEmpty(t, names)
	return names
}

func read(t *testing.T, repo fs.FS, name string) string {
	text, err := fs.ReadFile(repo, name)
	require.NoError(t, err)
	return string(text)
}

// goFiles returns the lines of each file that `go test ./...` compiles.
func goFiles(t *testing.T, repo fs.FS) (files [][]string) {
	builder := build.Default
	builder.JoinPath = path.Join
	builder.OpenFile = func(name string) (io.ReadCloser, error) { return repo.Open(name) }
	require.NoError(t, fs.WalkDir(repo, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		if entry.IsDir() && (entry.Name() == "testdata" || strings.ContainsAny(entry.Name()[:1], "._")) {
			return fs.SkipDir
		}
		if entry.IsDir() || path.Ext(name) != ".go" {
			return nil
		}
		compiled, err := builder.MatchFile(path.Split(name))
		if compiled {
			files = append(files, trimmedLines(read(t, repo, name)))
		}
		return err
	}))
	return files
}

// isExcerpt looks for each run of lines between ellipses after the run before it.
func isExcerpt(block, source []string) bool {
	run, rest := block, []string(nil)
	if i := slices.Index(block, ellipsis); i >= 0 {
		run, rest = block[:i], block[i+1:]
	}
	for end := len(run); end <= len(source); end++ {
		if slices.Equal(run, source[end-len(run):end]) {
			return len(rest) == 0 || isExcerpt(rest, source[end:])
		}
	}
	return false
}

func resolves(t *testing.T, repo fs.FS, from, target string) bool {
	u, err := url.Parse(target)
	if err != nil || u.Scheme != "" || u.Host != "" {
		return err == nil
	}
	name := path.Join(path.Dir(from), u.Path)
	switch {
	case u.Path == "":
		name = from
	case path.IsAbs(u.Path):
		name = path.Join(".", u.Path)
	}
	if _, err := fs.Stat(repo, name); err != nil {
		return false
	}
	return u.Fragment == "" || path.Ext(name) != ".md" || parse(read(t, repo, name)).anchors[u.Fragment]
}
