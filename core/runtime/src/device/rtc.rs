//! A run-time compiler library of the shape that GPU vendors share: create a program, compile it, fetch log and code.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::ptr::{null, null_mut};

use crate::device::library::Library;
use crate::types::error::{Error, ErrorKind, Result};

type Program = *mut c_void;
type Size = unsafe extern "C" fn(Program, *mut usize) -> c_int;
type Fetch = unsafe extern "C" fn(Program, *mut c_char) -> c_int;

crate::device::library::function_table! {
    struct Functions {
        fn Version(*mut c_int, *mut c_int) -> c_int;
        fn GetErrorString(c_int) -> *const c_char;
        fn CreateProgram(*mut Program, *const c_char, *const c_char, c_int, *const *const c_char, *const *const c_char) -> c_int;
        fn CompileProgram(Program, c_int, *const *const c_char) -> c_int;
        fn DestroyProgram(*mut Program) -> c_int;
        fn GetProgramLogSize(Program, *mut usize) -> c_int;
        fn GetProgramLog(Program, *mut c_char) -> c_int;
        fn GetCodeSize(Program, *mut usize) -> c_int;
        fn GetCode(Program, *mut c_char) -> c_int;
    }
}

/// A loaded compiler.
pub struct Compiler(Functions);

/// A binary, and what the compiler said while it made it.
#[allow(missing_docs)]
pub struct Compiled {
    pub binary: Vec<u8>,
    pub log: String,
}

impl Compiler {
    /// The functions that are bound, less their prefix, for checking against C headers.
    pub const SIGNATURES: &[crate::device::library::Signature] = Functions::SIGNATURES;

    /// Binds the functions whose names `symbol` makes from those in [`Self::SIGNATURES`].
    ///
    /// # Safety
    /// They have those signatures.
    pub unsafe fn load(library: Library, symbol: impl Fn(&str) -> String) -> Result<Self> {
        // SAFETY: passed on from the caller.
        unsafe { Functions::load(library, symbol) }.map(Self)
    }

    /// Its major and minor version.
    pub fn version(&self) -> Result<(i32, i32)> {
        let (mut major, mut minor) = (0, 0);
        // SAFETY: both pointers are valid.
        self.check(unsafe { (self.0.Version)(&mut major, &mut minor) })?;
        Ok((major, minor))
    }

    /// Compiles one file. An error carries the compiler's log.
    pub fn compile(&self, source: &str, options: &[&str]) -> Result<Compiled> {
        let text =
            |text: &str| CString::new(text).map_err(|_| Error::new(ErrorKind::Compile, "the source holds a NUL"));
        let (source, options) = (text(source)?, options.iter().map(|option| text(option)).collect::<Result<Vec<_>>>()?);
        let options: Vec<_> = options.iter().map(|option| option.as_ptr()).collect();
        let mut program = null_mut();
        // SAFETY: the strings outlive the calls, and the program is used only between its creation and destruction.
        unsafe {
            self.check((self.0.CreateProgram)(
                &mut program,
                source.as_ptr(),
                c"kernel.cu".as_ptr(),
                0,
                null(),
                null(),
            ))?;
            let status = (self.0.CompileProgram)(program, options.len() as c_int, options.as_ptr());
            let log = self.fetch(program, self.0.GetProgramLogSize, self.0.GetProgramLog).unwrap_or_default();
            let log = String::from_utf8_lossy(&log).trim_end_matches('\0').trim().to_owned();
            let binary = self.check(status).and_then(|()| self.fetch(program, self.0.GetCodeSize, self.0.GetCode));
            (self.0.DestroyProgram)(&mut program);
            match binary {
                Ok(binary) => Ok(Compiled { binary, log }),
                Err(error) => Err(Error::new(ErrorKind::Compile, format!("{error}\n{log}"))),
            }
        }
    }

    /// # Safety
    /// `program` is live, and `size` measures what `fetch` writes.
    unsafe fn fetch(&self, program: Program, size: Size, fetch: Fetch) -> Result<Vec<u8>> {
        let mut length = 0;
        // SAFETY: passed on from the caller; the spare byte is for a terminator that the size may leave out.
        unsafe {
            self.check(size(program, &mut length))?;
            let mut bytes = vec![0u8; length + 1];
            self.check(fetch(program, bytes.as_mut_ptr().cast()))?;
            bytes.truncate(length);
            Ok(bytes)
        }
    }

    fn check(&self, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        // SAFETY: the library returns a static string for every status.
        let name = unsafe { CStr::from_ptr((self.0.GetErrorString)(status)) };
        Err(Error::new(ErrorKind::Compile, name.to_string_lossy()))
    }
}
