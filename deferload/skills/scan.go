package skills

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const manifestName = "SKILL.md"

// scanRoot loads each subfolder of root. Manifests in known are not parsed
// again if their text is unchanged.
func scanRoot(root fs.FS, known map[string]*manifest) (findings, error) {
	entries, err := fs.ReadDir(root, ".")
	if err != nil {
		return findings{}, err
	}
	byPath := make(map[string]*manifest, len(known))
	for _, m := range known {
		byPath[m.path] = m
	}
	found := findings{byName: map[string]*manifest{}, faults: map[string]string{}}
	for _, entry := range entries {
		folder := entry.Name()
		if isManifest(entry) {
			found.faults["."] = "this folder is itself a skill; give the folder that holds it"
		}
		if isHidden(folder) || entry.Type().IsRegular() {
			continue
		}
		m, err := load(root, folder, byPath)
		if err != nil {
			found.faults[folder] = err.Error()
			continue
		}
		found.add(m)
	}
	return found, nil
}

// add keeps one skill of each name: the one whose folder has that name, or else the first.
func (f findings) add(m *manifest) {
	if other, taken := f.byName[m.Name]; taken {
		if m.folder() != m.Name {
			m, other = other, m
		}
		f.faults[other.folder()] = fmt.Sprintf("the name %q is taken by the skill in folder %q", m.Name, m.folder())
	}
	f.byName[m.Name] = m
}

func load(root fs.FS, folder string, byPath map[string]*manifest) (*manifest, error) {
	// Stat first: opening a named pipe would block.
	if info, err := fs.Stat(root, folder); err != nil {
		return nil, explain(err)
	} else if !info.IsDir() {
		return nil, errors.New("it is not a folder")
	}
	entries, err := fs.ReadDir(root, folder)
	if err != nil {
		return nil, explain(err)
	}
	// Entries are sorted, so SKILL.md is preferred to skill.md.
	i := slices.IndexFunc(entries, isManifest)
	if i < 0 {
		return nil, errors.New("it has no " + manifestName)
	}
	file := path.Join(folder, entries[i].Name())
	text, err := readText(root, file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", entries[i].Name(), err)
	}
	if m := byPath[file]; m != nil && m.text == text {
		return m, nil
	}
	m, err := parseManifest(file, text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", entries[i].Name(), err)
	}
	return m, nil
}

func isManifest(entry fs.DirEntry) bool { return strings.EqualFold(entry.Name(), manifestName) }

// isHidden reports whether a name is one like .git or .env, which is never shown to a model.
func isHidden(name string) bool { return strings.HasPrefix(name, ".") && name != "." }
