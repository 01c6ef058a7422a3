//! The runtime's C declarations, as far as this project uses them.
//!
//! They keep the names of the HSA specification and AMD's extensions, which document them.
//! The set changes with what is used, so it is for `aqlprofile-tool` and is not stable API.
#![allow(missing_docs, non_camel_case_types, clippy::too_many_arguments)]
#![allow(clippy::missing_safety_doc)]

use libloading::os::unix::Library;

/// Turns C prototypes into a table that is filled from a loaded library.
macro_rules! functions {
    ($(pub fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;)*) => {
        /// The runtime's entry points. Each method has the contract of the C function it names.
        #[derive(Debug)]
        pub struct Functions {
            $($name: unsafe extern "C" fn($($type),*) $(-> $result)?,)*
        }

        impl Functions {
            /// Fails with the name of the first function that is missing.
            ///
            /// # Safety
            /// `library` is an HSA runtime, and outlives the table.
            pub(crate) unsafe fn find(library: &Library) -> Result<Self, &'static str> {
                Ok(Self {$(
                    // SAFETY: the type comes from the runtime's own header.
                    $name: *unsafe { library.get(concat!(stringify!($name), "\0").as_bytes()) }
                        .map_err(|_| stringify!($name))?,
                )*})
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) $(-> $result)? {
                // SAFETY: the caller keeps the C function's contract.
                unsafe { (self.$name)($($argument),*) }
            })*
        }
    };
}

include!("generated.rs");
