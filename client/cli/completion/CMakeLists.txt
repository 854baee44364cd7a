include(GNUInstallDirs)
install(FILES axfold.bash RENAME axfold
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES _axfold DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
