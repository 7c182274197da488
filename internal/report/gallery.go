package report

import (
	"encoding/base64"
	"html/template"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// maxMedia bounds the bytes of the sample files in a page. Base64 adds a third.
	maxMedia = 8 << 20
	// maxFiles bounds their number.
	maxFiles = 400
	// maxTakes is the most steps whose samples are shown.
	maxTakes = 8
)

// Take is a folder of the samples of one step: PNG pictures, WAV sounds and TXT
// captions. Files are shown together if their names agree up to the last hyphen.
type Take struct {
	Step int
	Dir  string
}

// A gallery follows each subject, such as a test sentence, through time.
type gallery struct {
	Subjects []*subject
	LeftOut  int // files that did not fit

	bytes, files int64
}

type subject struct {
	Name, Caption string
	Views         []*view // the newest first
}

// A view is a subject at one step.
type view struct {
	Step             int
	Caption          string // if it is not the subject's
	Pictures, Sounds []medium
}

type medium struct {
	Name   string
	Source template.HTMLAttr
}

// newGallery passes over files that it cannot read, since the run may be thinning them.
func newGallery(takes []Take) *gallery {
	g := &gallery{}
	if len(takes) == 0 {
		return g
	}
	var size int64
	newest := sampleFiles(takes[len(takes)-1].Dir)
	for _, file := range newest {
		size += file.Size()
	}
	fitting := min(maxTakes, int(maxMedia/(size+1)), maxFiles/(len(newest)+1))
	for _, take := range spread(takes, max(fitting, 1)) {
		for _, file := range sampleFiles(take.Dir) {
			if g.bytes+file.Size() > maxMedia || g.files == maxFiles {
				g.LeftOut++
			} else if data, err := os.ReadFile(filepath.Join(take.Dir, file.Name())); err == nil {
				g.add(take.Step, file.Name(), data)
			}
		}
	}
	for _, s := range g.Subjects { // a recording to compare with is the same at every step
		s.Views = slices.CompactFunc(s.Views, func(a, b *view) bool {
			return slices.Equal(a.Pictures, b.Pictures) && slices.Equal(a.Sounds, b.Sounds) && a.Caption == b.Caption
		})
	}
	return g
}

// spread picks up to n takes at even places, from the newest back to the oldest.
func spread(takes []Take, n int) []Take {
	picked, last := make([]Take, min(n, len(takes))), len(takes)-1
	for i := range picked {
		picked[i] = takes[last-i*last/max(len(picked)-1, 1)]
	}
	return picked
}

// sampleFiles puts shorter stems first, so that sentence 10 follows sentence 9.
func sampleFiles(dir string) (files []os.FileInfo) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && slices.Contains([]string{".png", ".wav", ".txt"}, filepath.Ext(entry.Name())) {
			files = append(files, info)
		}
	}
	slices.SortStableFunc(files, func(a, b os.FileInfo) int {
		return strings.IndexByte(a.Name(), '-') - strings.IndexByte(b.Name(), '-')
	})
	return files
}

func (g *gallery) add(step int, file string, data []byte) {
	g.bytes, g.files = g.bytes+int64(len(data)), g.files+1
	name := strings.TrimSuffix(file, filepath.Ext(file))
	group := name
	if before, after, ok := strings.CutLast(name, "-"); ok {
		group, name = before, after
	}
	s := g.subject(group)
	if len(s.Views) == 0 || s.Views[len(s.Views)-1].Step != step {
		s.Views = append(s.Views, &view{Step: step})
	}
	switch v := s.Views[len(s.Views)-1]; filepath.Ext(file) {
	case ".png":
		v.Pictures = append(v.Pictures, medium{name, embedded("image/png", data)})
	case ".wav":
		v.Sounds = append(v.Sounds, medium{name, embedded("audio/wav", data)})
	default:
		if caption := strings.TrimSpace(string(data)); len(s.Views) == 1 {
			s.Caption = caption
		} else if caption != s.Caption {
			v.Caption = caption
		}
	}
}

func (g *gallery) subject(name string) *subject {
	i := slices.IndexFunc(g.Subjects, func(s *subject) bool { return s.Name == name })
	if i < 0 {
		i, g.Subjects = len(g.Subjects), append(g.Subjects, &subject{Name: name})
	}
	return g.Subjects[i]
}

// embedded returns a src attribute. Base64 needs no escaping, which would take most of a page's time.
func embedded(kind string, data []byte) template.HTMLAttr {
	return template.HTMLAttr(`src="data:` + kind + `;base64,` + base64.StdEncoding.EncodeToString(data) + `"`)
}
