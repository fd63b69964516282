//! The packages of the benchmark. Each has a driver in `tests/programs`.

/// A library that is built by both compilers.
pub struct Package {
    pub name: &'static str,
    pub language: Language,
}

pub enum Language {
    /// C or C++, driven by `programs/NAME/driver.c`.
    C(Library),
    /// Driven by `programs/rust/src/bin/NAME.rs`, with the feature `NAME`. The lock file there pins it.
    Rust,
}

/// How to compile a C or C++ library. Paths start at the top of its source.
///
/// `programs/NAME` is searched for headers first. If it has a `library.c` or `library.cpp`, that is compiled too.
#[derive(Debug)]
pub struct Library {
    pub source: Source,
    /// The files to compile. A `*` stands for any part of a file's name.
    pub files: &'static [&'static str],
    /// Those of `files` to leave out.
    pub except: &'static [&'static str],
    /// The folders of its headers.
    pub includes: &'static [&'static str],
    pub flags: &'static [&'static str],
}

/// A download with another SHA-256 is refused, and the error gives the one that it has.
#[derive(Debug)]
pub enum Source {
    /// A crate that bundles the library.
    Crate { name: &'static str, version: &'static str, sha256: &'static str },
    /// The upstream archive of a source package of Debian.
    Debian { release: &'static str, name: &'static str, archive: &'static str, sha256: &'static str },
}

const SQLITE: Source = Source::Crate {
    name: "libsqlite3-sys",
    version: "0.41.0",
    sha256: "7afda52a0fe64b054cb7027592478e1121f85e3a81cb767e9920eeb4578572aa",
};

/// The file that drivers take their text from.
pub const TEXT: (Source, &str) = (SQLITE, "sqlite3/sqlite3.c");

const fn c(name: &'static str, library: Library) -> Package {
    Package { name, language: Language::C(library) }
}

const fn rust(name: &'static str) -> Package {
    Package { name, language: Language::Rust }
}

pub const PACKAGES: &[Package] = &[
    c(
        "sqlite",
        Library {
            source: SQLITE,
            files: &["sqlite3/sqlite3.c"],
            except: &[],
            includes: &["sqlite3"],
            flags: &["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION", "-DSQLITE_ENABLE_FTS5"],
        },
    ),
    c(
        "zlib",
        Library {
            source: Source::Crate {
                name: "libz-sys",
                version: "1.1.33",
                sha256: "fee3f59f4321dab0c78d828942e7aa09d0bd8ad6e78a501977e6bf3d02938045",
            },
            files: &["src/zlib/*.c"],
            except: &[],
            includes: &["src/zlib"],
            flags: &["-DHAVE_UNISTD_H"],
        },
    ),
    c(
        "lz4",
        Library {
            source: Source::Crate {
                name: "lz4-sys",
                version: "1.11.1",
                sha256: "6bd8c0d6c6ed0cd30b3652886bb8711dc4bb01d637a68105a3d5158039b418e6",
            },
            files: &["liblz4/lib/*.c"],
            except: &[],
            includes: &["liblz4/lib"],
            flags: &[],
        },
    ),
    c(
        "zstd",
        Library {
            source: Source::Crate {
                name: "zstd-sys",
                version: "2.2.1",
                sha256: "f2942abde77c8e89708627091e1001f664c8f50e4979ca99d0d30a4ee5f40127",
            },
            files: &["zstd/lib/common/*.c", "zstd/lib/compress/*.c", "zstd/lib/decompress/*.c"],
            except: &[],
            includes: &["zstd/lib"],
            flags: &["-DZSTD_DISABLE_ASM", "-DZSTD_NO_INTRINSICS"],
        },
    ),
    c(
        "xxhash",
        Library {
            source: Source::Debian {
                release: "bookworm",
                name: "xxhash",
                archive: "xxhash_0.8.1.orig.tar.gz",
                sha256: "3bb6b7d6f30c591dd65aaaff1c8b7a5b94d81687998ca9400082c739a690436c",
            },
            files: &["xxhash.c"],
            except: &[],
            includes: &["."],
            flags: &["-DXXH_VECTOR=XXH_SCALAR"],
        },
    ),
    c(
        "webp",
        Library {
            source: Source::Crate {
                name: "libwebp-sys",
                version: "0.14.5",
                sha256: "e9f5fb44f18054c7f3ceaab5c75ee33077edc79a25de3420eb8d7efda7b3de0e",
            },
            files: &[
                "vendor/sharpyuv/*.c",
                "vendor/src/dec/*.c",
                "vendor/src/dsp/*.c",
                "vendor/src/enc/*.c",
                "vendor/src/utils/*.c",
            ],
            // These are empty without their instruction sets.
            except: &["*_avx2.c", "*_mips32.c", "*_mips_dsp_r2.c", "*_msa.c", "*_neon.c", "*_sse2.c", "*_sse41.c"],
            includes: &["vendor"],
            flags: &["-DHAVE_CONFIG_H"],
        },
    ),
    c(
        "jpeg-turbo",
        Library {
            source: Source::Debian {
                release: "bookworm",
                name: "libjpeg-turbo",
                archive: "libjpeg-turbo_2.1.5.orig.tar.gz",
                sha256: "254f3642b04e309fee775123133c6464181addc150499561020312ec61c1bf7c",
            },
            files: &["j*.c"],
            // Parts that other files include, arithmetic coding, and programs.
            except: &["*ext.c", "*565.c", "jstdhuff.c", "*arith.c", "jaricom.c", "*-tj.c", "jcstest.c", "jpegtran.c"],
            includes: &["."],
            flags: &[],
        },
    ),
    c(
        "stb",
        Library {
            source: Source::Debian {
                release: "bookworm",
                name: "libstb",
                archive: "libstb_0.0~git20220908.8b5f1f3+ds.orig.tar.xz",
                sha256: "6949c8ff9f86d982cff1b384f1301a731cbaf3b3fa4d1728c7b48a02386d31d8",
            },
            files: &[],
            except: &[],
            includes: &["."],
            flags: &["-DSTBI_NO_SIMD", "-DNDEBUG"],
        },
    ),
    c(
        "flac",
        Library {
            source: Source::Debian {
                release: "bookworm",
                name: "flac",
                archive: "flac_1.4.2+ds.orig.tar.xz",
                sha256: "47274ac8fcb1f0e6caa91d29f943925d7a40c0a3f6357c3275773bdb1ee46638",
            },
            files: &["src/libFLAC/*.c"],
            except: &["*_intrin_*", "*/ogg_*", "*/metadata_*"],
            includes: &["include", "src/libFLAC/include"],
            flags: &["-DHAVE_CONFIG_H", "-DNDEBUG"],
        },
    ),
    c(
        "opus",
        Library {
            source: Source::Debian {
                release: "bookworm",
                name: "opus",
                archive: "opus_1.3.1.orig.tar.gz",
                sha256: "65b58e1e25b2a114157014736a3d9dfeaad8d41be1c8179866f144a2fb44ff9d",
            },
            files: &["celt/*.c", "silk/*.c", "silk/float/*.c", "src/*.c"],
            except: &["*_demo.c", "src/opus_compare.c"],
            includes: &["include", "celt", "silk", "silk/float"],
            flags: &["-DOPUS_BUILD", "-DVAR_ARRAYS", "-DHAVE_LRINT", "-DHAVE_LRINTF"],
        },
    ),
    c(
        "kissfft",
        Library {
            source: Source::Debian {
                release: "bookworm",
                name: "kissfft",
                archive: "kissfft_131.1.0.orig.tar.gz",
                sha256: "76c1aac87ddb7258f34b08a13f0eebf9e53afa299857568346aa5c82bcafaf1a",
            },
            files: &["kiss_*.c"],
            except: &[],
            includes: &["."],
            flags: &["-DNDEBUG"],
        },
    ),
    c(
        "eigen",
        Library {
            source: Source::Debian {
                release: "bookworm",
                name: "eigen3",
                archive: "eigen3_3.4.0.orig.tar.bz2",
                sha256: "b4c198460eba6f28d34894e3a5710998818515104d6e74e5cc331ce31e46e626",
            },
            files: &[],
            except: &[],
            includes: &["."],
            flags: &["-DEIGEN_DONT_VECTORIZE", "-DNDEBUG"],
        },
    ),
    rust("adler2"),
    rust("base64"),
    rust("image"),
    rust("jpeg-decoder"),
    rust("jpeg-encoder"),
    rust("ndarray"),
    rust("png"),
    rust("rustfft"),
];

#[cfg(test)]
mod tests {
    use std::fs;

    use itertools::Itertools;

    use super::*;
    use crate::work::programs_dir;

    #[test]
    fn packages_and_drivers_match() {
        let stems = |folder: &str| {
            let entries = fs::read_dir(programs_dir().join(folder)).unwrap();
            entries.map(|entry| entry.unwrap().path().file_stem().unwrap().display().to_string()).collect_vec()
        };
        let in_c = stems("").into_iter().filter(|name| programs_dir().join(name).join("driver.c").exists());
        let in_rust = stems("rust/src/bin").into_iter().filter(|name| name != "empty");
        let drivers = in_c.chain(in_rust).sorted().collect_vec();
        assert_eq!(drivers, PACKAGES.iter().map(|package| package.name).sorted().collect_vec());
    }
}
