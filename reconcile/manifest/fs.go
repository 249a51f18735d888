package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ReadFS returns the objects in the files of fsys that match the patterns, which are those of
// [fs.Glob]. fsys is typically an [embed.FS], or [os.DirFS]. Each file is read as by [Read].
//
// Files come in the order of the patterns, and by name within one. A file that several patterns
// match is read once. A directory stands for the .yaml, .yml and .json files directly in it, and "."
// for those at the top. As in a shell, a hidden file matches only if the pattern spells its dot.
//
// A pattern that matches no file is an error, and [errors.Is] finds [fs.ErrNotExist] in it. Otherwise a
// misspelt pattern would leave objects out of a set, which would then prune them.
func ReadFS(fsys fs.FS, patterns ...string) ([]*unstructured.Unstructured, error) {
	switch {
	case fsys == nil:
		return nil, errors.New("the file system is nil; pass an embed.FS or os.DirFS(dir)")
	case len(patterns) == 0:
		return nil, errors.New(`no pattern is given; pass one such as "manifests/*.yaml", or the name of a directory`)
	}
	var all []*unstructured.Unstructured
	isRead := map[string]bool{}
	for _, pattern := range patterns {
		files, err := filesMatching(fsys, pattern)
		if err != nil {
			return nil, fmt.Errorf("pattern %q: %w", pattern, err)
		}
		for _, name := range files {
			if isRead[name] {
				continue
			}
			isRead[name] = true
			objects, err := readFile(fsys, name)
			if err != nil {
				return nil, err
			}
			all = append(all, objects...)
		}
	}
	return all, nil
}

func filesMatching(fsys fs.FS, pattern string) ([]string, error) {
	// People write ./dir/, which is no valid name in an fs.FS.
	pattern = path.Clean(pattern)
	matches, err := fs.Glob(fsys, pattern)
	if err != nil {
		return nil, err
	}
	if !isHidden(pattern) {
		matches = slices.DeleteFunc(matches, isHidden)
	}
	var files []string
	for _, match := range matches {
		found, err := filesAt(fsys, match)
		if err != nil {
			return nil, err
		}
		files = append(files, found...)
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%w; give the path from the root of the file system, to a file or to a directory with .yaml, .yml or .json files", fs.ErrNotExist)
	}
	return files, nil
}

// filesAt returns a file's own name, or the manifests in a directory.
func filesAt(fsys fs.FS, name string) ([]string, error) {
	info, err := fs.Stat(fsys, name)
	if err != nil || !info.IsDir() {
		return []string{name}, err
	}
	entries, err := fs.ReadDir(fsys, name)
	var files []string
	for _, entry := range entries {
		isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, extension(entry.Name()))
		if isManifest && !entry.IsDir() && !isHidden(entry.Name()) {
			files = append(files, path.Join(name, entry.Name()))
		}
	}
	return files, err
}

// isHidden reports whether a name starts with a dot, as do those of the files that editors and
// archivers leave beside the real ones.
func isHidden(name string) bool { return strings.HasPrefix(path.Base(name), ".") }

func extension(name string) string { return strings.ToLower(path.Ext(name)) }

func readFile(fsys fs.FS, name string) ([]*unstructured.Unstructured, error) {
	file, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(name, file)
}
