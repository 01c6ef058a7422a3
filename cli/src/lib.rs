//! The aqlprofile command.
